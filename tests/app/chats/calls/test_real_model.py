"""The 135M model chooses tools badly, but if it must call one, it goes through the whole loop."""

import json

from inglenook.chats.records import ChatSettings
from inglenook.services import open_services
from inglenook_engine.requests import Sampling
from tests.support.mcp_servers import TIME


async def test_a_real_model_that_must_call_gets_results_and_reuses_its_cache(real_model):
    async with open_services() as services:
        services.settings.change(write_titles=False, model_paths=(str(real_model),))
        await services.library.scan()
        model = (await services.library.find(str(real_model))).name
        await services.tools.servers.put("clock", TIME)
        for source, question in (
            ("clock", "Get the current time in the timezone Europe/London."),
            ("python", 'Call python with {"code": "12 + 34"}'),
        ):
            sampling = Sampling(temperature=0, max_tokens=80)
            settings = ChatSettings(tools=(source,), require_call=True, sampling=sampling)
            chat, reports = services.chats.new(model, settings), []
            await chat.send(question)
            while chat.activity.value:
                await chat.activity.after(chat.activity.snapshot.version)
                reply = chat.branch[-1]
                reports += [reply.report] if reply.report else []
                for call in reply.calls:
                    chat.waiting_call.decide(call.id, "once")
                if reply.calls and reply.report.cached_tokens >= reports[0].prompt_tokens:
                    chat.stop()  # The second request has begun, which is all that is in question.

            call = reply.calls[0]
            assert (call.source, call.decision) == (source, "once" if source == "clock" else None)
            assert call.state in ("done", "failed")
            assert json.loads(call.arguments)
            assert call.result.splitlines()[0] in await chat.state.prompt(reply.id)
            assert reply.report.cached_tokens > reports[0].prompt_tokens
        assert call.result == "46"
