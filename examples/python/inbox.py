"""A connection to Reins, and the few steps that every program that asks takes."""

import json
import os
import time
import uuid
from collections.abc import Callable
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration

from reins.runtime.v1.ask_pb2 import ClaimAskRequest, CreateAskRequest, ReportAskRequest, WithdrawAskRequest
from reins.runtime.v1.service_pb2_grpc import RuntimeServiceStub
from reins.supervise.v1.contract_pb2 import DECISION_KIND_APPROVE, PendingAction
from reins.supervise.v1.service_pb2 import GetPendingRequest
from reins.supervise.v1.service_pb2_grpc import SuperviseServiceStub

Metadata = tuple[tuple[str, str], ...]


class NotApproved(Exception):
    """An ask was rejected or retired."""


def may_pass(error: grpc.RpcError) -> bool:
    return bool(error.code() == grpc.StatusCode.UNAVAILABLE)


class Inbox:
    def __init__(self) -> None:
        address = os.environ.get("REINS_ADDR", "127.0.0.1:7421")
        options = [("grpc.max_reconnect_backoff_ms", 1000), ("grpc.keepalive_time_ms", 30_000)]
        if address.startswith("tls://"):
            channel = grpc.secure_channel(address.removeprefix("tls://"), grpc.ssl_channel_credentials(), options)
        else:
            channel = grpc.insecure_channel(address, options)
        self.runtime = RuntimeServiceStub(channel)
        self.supervise = SuperviseServiceStub(channel)
        self.auth: Metadata = (("authorization", "Bearer " + os.environ["REINS_TOKEN"].strip()),)

    def retry[T](self, call: Callable[[Metadata], T], key: str | None = None) -> T:
        """Repeats a call through an outage. Every attempt has the same key, so a write takes effect once."""
        metadata = (*self.auth, ("idempotency-key", key or uuid.uuid4().hex))
        while True:
            try:
                return call(metadata)
            except grpc.RpcError as error:
                if not may_pass(error):
                    raise
                time.sleep(0.5)

    def ask(self, request: CreateAskRequest, key: str | None = None) -> str:
        """Puts a request in the inbox, and returns its id. The same key gets the same request."""
        pending: PendingAction = self.retry(lambda m: self.runtime.CreateAsk(request, metadata=m).pending, key)
        return pending.id

    def claim(self, ask_id: str) -> tuple[str, Any]:
        """Waits for approval, and returns the id to report under and the input to run, which may be an edit."""
        try:
            pending = self._resolved(ask_id)
            # Under a quorum, an edit takes a request's place.
            while pending.resolution.superseded_by:
                ask_id = pending.resolution.superseded_by
                pending = self._resolved(ask_id)
        except KeyboardInterrupt:
            self.runtime.WithdrawAsk(WithdrawAskRequest(id=ask_id), metadata=self.auth, timeout=5)
            raise
        if pending.resolution.decision != DECISION_KIND_APPROVE:
            raise NotApproved(pending.resolution.note)
        claim = self.retry(lambda m: self.runtime.ClaimAsk(ClaimAskRequest(id=ask_id), metadata=m))
        return ask_id, json.loads(claim.input_json)

    def report(self, ask_id: str, result: object) -> None:
        request = ReportAskRequest(id=ask_id, result_json=json.dumps(result))
        self.retry(lambda m: self.runtime.ReportAsk(request, metadata=m))

    def _resolved(self, ask_id: str) -> PendingAction:
        request = GetPendingRequest(id=ask_id, wait=Duration(seconds=50))
        while True:
            pending: PendingAction = self.retry(lambda m: self.supervise.GetPending(request, metadata=m).pending)
            if pending.HasField("resolution"):
                return pending
