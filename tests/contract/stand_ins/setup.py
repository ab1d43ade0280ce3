"""This setup function makes a locked agent, which tells the front end what it knows."""

from voxline.agent import Agent, CallRefusedError


async def setup(call):
    match call.client_data.get("wish"):
        case "refusal":
            raise CallRefusedError("Please sign in.")
        case "crash":
            raise RuntimeError("This fails on purpose.")

    async def on_event(call, event):
        if event["type"] == "message":
            known = {"metadata": call.metadata, "client_data": call.client_data, "call": dir(call)}
            call.send({"event": event, **known})

    return Agent(instructions="A secret.", greeting="Hello.", voice="spare", on_event=on_event)
