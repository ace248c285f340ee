"""Gives each goal to browser-use in a fresh browser, and prints how long each agent ran, as JSON lines."""

import asyncio
import json
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

import psutil
from browser_use import Agent, BrowserSession, ChatOpenAI

# The checkout takes four.
MAX_STEPS = 8
RUN_SECONDS = 90


@dataclass(frozen=True)
class Job:
    goals: list[str]
    password: str
    model_url: str
    chromium: str
    flags: list[str]


async def stop(browser: BrowserSession) -> None:
    """Where Chromium is started by a script, browser-use ends only the script, and the rest would slow later runs."""
    descendants = psutil.Process().children(recursive=True)
    await browser.kill()
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()


async def time_goal(job: Job, goal: str) -> float:
    """Returns the milliseconds from the start of `Agent.run` to its judged result, without any tearing down."""
    browser = BrowserSession(
        executable_path=job.chromium,
        args=job.flags,
        headless=True,
        viewport={"width": 1280, "height": 800},
        enable_default_extensions=False,
        # The sandbox does not work for root. Playwright leaves it off too.
        chromium_sandbox=False,
        keep_alive=True,
    )
    ends: list[float] = []
    try:
        await browser.start()
        agent: Agent = Agent(
            task=goal,
            llm=ChatOpenAI(model="bench", base_url=job.model_url, api_key="bench"),
            browser_session=browser,
            sensitive_data={"password": job.password},
            register_done_callback=lambda _: ends.append(time.perf_counter()),
        )
        started = time.perf_counter()
        history = await agent.run(max_steps=MAX_STEPS)
    finally:
        await stop(browser)
    if not history.is_successful() or history.has_errors():
        raise RuntimeError(f"the agent did not reach its goal cleanly: {history.errors()}")
    return (ends[0] - started) * 1000


async def main(job: Job) -> None:
    for goal in job.goals:
        milliseconds = await asyncio.wait_for(time_goal(job, goal), RUN_SECONDS)
        print(json.dumps({"milliseconds": milliseconds, "version": version("browser-use")}), flush=True)


if __name__ == "__main__":
    asyncio.run(main(Job(**json.loads(sys.argv[1]))))
