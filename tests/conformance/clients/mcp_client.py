"""Starts the command in its arguments as an MCP server, makes the calls in $CALLS, and prints what came back."""

import asyncio
import json
import os
import sys

from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with Client(server) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        print(json.dumps(sorted(tools)))
        last = None
        for name, arguments in json.loads(os.environ["CALLS"]):
            if arguments.get("run_id") == "the last":
                arguments["run_id"] = last["id"]
            Draft202012Validator(tools[name].input_schema).validate(arguments)
            told = []

            async def tell(_progress, _total, message, told=told):
                told.append(message)

            result = await client.call_tool(name, arguments, progress_callback=tell)
            last = result.structured_content
            print(json.dumps({**result.model_dump(mode="json", by_alias=True), "progress": told}))


asyncio.run(main())
