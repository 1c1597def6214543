"""A graph whose interrupt is answered in the Reins inbox: refund.py CENTS. It needs a token with the ask scope."""

import json
import sys
import uuid
from typing import Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from inbox import Inbox, NotApproved
from reins.runtime.v1.ask_pb2 import AskAction, CreateAskRequest

SCHEMA = {"type": "object", "required": ["cents"], "properties": {"cents": {"type": "integer", "minimum": 1}}}


class State(TypedDict):
    cents: int
    outcome: str


def refund(state: State) -> dict[str, str]:
    """An ordinary node, which knows nothing of Reins."""
    answer = interrupt({"prompt": "Refund it?", "tool": "refund", "input": {"cents": state["cents"]}, "schema": SCHEMA})
    if not answer["approved"]:
        return {"outcome": f"not approved: {json.dumps(answer['note'])}"}
    return {"outcome": f"refunded {answer['input']['cents']}"}


def main(cents: int) -> None:
    graph = StateGraph(State).add_node(refund).add_edge(START, "refund").compile(checkpointer=InMemorySaver())
    inbox, thread = Inbox(), uuid.uuid4().hex
    config: RunnableConfig = {"configurable": {"thread_id": thread}}

    state = graph.invoke(State(cents=cents, outcome=""), config)
    while pauses := state.get("__interrupt__"):
        pause = pauses[0]
        request = CreateAskRequest(
            agent="billing",
            session=thread,
            prompt=pause.value["prompt"],
            action=AskAction(tool=pause.value["tool"], input_json=json.dumps(pause.value["input"])),
            schema_json=json.dumps(pause.value["schema"]),
        )
        # With a durable checkpointer, this key lets a restarted process find the request that it already made.
        ask_id = inbox.ask(request, key=f"{thread}/{pause.id}")
        answer: dict[str, Any]
        try:
            ask_id, approved = inbox.claim(ask_id)
            answer = {"approved": True, "input": approved}
        except NotApproved as refusal:
            answer = {"approved": False, "note": str(refusal)}
        state = graph.invoke(Command[Any](resume={pause.id: answer}), config)
        if answer["approved"]:
            inbox.report(ask_id, state["outcome"])
    print(state["outcome"])


if __name__ == "__main__":
    main(int(sys.argv[1]))
