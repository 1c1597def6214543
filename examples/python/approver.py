"""Approves small refunds and rejects large ones, as they arrive. It needs a token with the decide scope."""

import json
import time
from collections.abc import Iterator

import grpc

from inbox import Inbox, may_pass
from reins.supervise.v1.contract_pb2 import Approve, Decision, PendingAction, Reject
from reins.supervise.v1.service_pb2 import DecideRequest, ListPendingRequest, WatchInboxRequest

LIMIT = 5000


def requests(inbox: Inbox, agent: str) -> Iterator[PendingAction]:
    """Yields what is pending, and then what arrives, with no gap."""
    cursor, listing = "", ListPendingRequest(agent=agent)
    while True:
        page = inbox.retry(lambda m: inbox.supervise.ListPending(listing, metadata=m))
        cursor = cursor or page.feed_cursor
        yield from page.items
        if not page.next:
            break
        listing.cursor = page.next

    while True:
        try:
            for reply in inbox.supervise.WatchInbox(WatchInboxRequest(agent=agent, cursor=cursor), metadata=inbox.auth):
                if reply.event.HasField("pending_created"):
                    yield reply.event.pending_created.pending
                cursor = reply.event.cursor
        except grpc.RpcError as error:
            if not may_pass(error):
                raise
        time.sleep(0.5)


def decide(inbox: Inbox, pending: PendingAction) -> None:
    match json.loads(pending.action.input_json):
        case {"cents": int(cents)} if 0 < cents <= LIMIT:
            decision = Decision(approve=Approve())
        case _:
            decision = Decision(reject=Reject(note=f"The limit is {LIMIT}"))
    try:
        inbox.retry(lambda m: inbox.supervise.Decide(DecideRequest(id=pending.id, decision=decision), metadata=m))
    except grpc.RpcError as error:
        # Someone else decided first, or it is for someone else to decide.
        if error.code() not in (grpc.StatusCode.ALREADY_EXISTS, grpc.StatusCode.PERMISSION_DENIED):
            raise


def main() -> None:
    inbox = Inbox()
    for pending in requests(inbox, "billing"):
        if pending.action.tool == "refund":
            decide(inbox, pending)


if __name__ == "__main__":
    main()
