"""Asks before it refunds: ask.py CENTS. It needs a token with the ask scope."""

import json
import sys

from inbox import Inbox, NotApproved
from reins.runtime.v1.ask_pb2 import AskAction, CreateAskRequest

SCHEMA = {"type": "object", "required": ["cents"], "properties": {"cents": {"type": "integer", "minimum": 1}}}


def main(cents: int) -> None:
    inbox = Inbox()
    action = AskAction(tool="refund", input_json=json.dumps({"cents": cents}))
    request = CreateAskRequest(agent="billing", prompt="Refund it?", action=action, schema_json=json.dumps(SCHEMA))
    try:
        ask_id, approved = inbox.claim(inbox.ask(request))
    except NotApproved as refusal:
        sys.exit(f"not approved: {json.dumps(str(refusal))}")
    print(f"refunded {approved['cents']}")
    inbox.report(ask_id, {"refunded": True})


if __name__ == "__main__":
    main(int(sys.argv[1]))
