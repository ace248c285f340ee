"""Submits a run and watches it to its end. From the repository's root:

pip install grpcio-tools
mkdir stubs && python -m grpc_tools.protoc -I proto --python_out stubs --grpc_python_out stubs proto/paddock/v1/*.proto
PADDOCK_API_KEY=… PYTHONPATH=stubs python examples/clients/submit.py 127.0.0.1:7400 https://example.com/ Example
"""

import os
import sys
import uuid

import grpc
from paddock.v1 import run_pb2, run_service_pb2, run_service_pb2_grpc, spec_pb2


def main(server: str, url: str, text: str) -> None:
    # For a farm that serves TLS: grpc.secure_channel(server, grpc.ssl_channel_credentials())
    runs = run_service_pb2_grpc.RunServiceStub(grpc.insecure_channel(server))
    key = [("authorization", f"Bearer {os.environ['PADDOCK_API_KEY']}")]

    spec = spec_pb2.RunSpec(url=url, steps=[spec_pb2.Step(check=spec_pb2.Condition(text=text))])
    # Name your own job here. A call with the same id, sent again after a timeout, gets the same run.
    run = runs.SubmitRun(run_service_pb2.SubmitRunRequest(request_id=str(uuid.uuid4()), spec=spec), metadata=key).run

    for event in runs.WatchRun(run_service_pb2.WatchRunRequest(id=run.id), metadata=key):
        if event.HasField("step"):
            print(f"step {event.step.step}: {event.step.action!r}")
        else:
            print(run_pb2.RunStatus.Name(event.ended.status), repr(event.ended.message))


if __name__ == "__main__":
    main(*sys.argv[1:])
