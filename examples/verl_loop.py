"""An agent loop for verl 0.9. Each row's `extra_info` names its `env` and `task_id`."""

from uuid import uuid4

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput, register

import orchard_gym as og

OPTIONS = {"swe": {}, "claw": {}, "gui": {"page_text": "tree"}}


@register("orchard")
class OrchardLoop(AgentLoopBase):
    async def run(self, sampling_params, *, extra_info, **_):  # noqa: RET503 (the last try raises)
        name, task_id = extra_info["env"], extra_info["task_id"]
        for tries_left in (2, 1, 0):  # a fault is played again, and never becomes a reward
            try:
                async with og.make_async(name, task_id=task_id, **OPTIONS[name]) as env:
                    return await self.play(env, sampling_params)
            except og.Fault:
                if not tries_left:
                    raise

    async def play(self, env, params):
        room, request, mask = self.rollout_config.response_length, uuid4().hex, []
        obs, info = await env.reset()
        chat = [{"role": "system", "content": og.get_system_prompt(env)}]
        chat += [{"role": "user", "content": obs["text"]}]
        prompt = ids = await self.ct_build_initial_tokens(chat, tools=og.get_tools(env))
        while True:
            reply = await self.server_manager.generate(request, prompt_ids=ids, sampling_params=params)
            if reply.stop_reason in ("abort", "aborted"):
                raise og.Fault("The model's server broke off its reply.", code="model_failed")
            merged, mask, _ = await self.ct_merge_assistant_token(ids, reply.token_ids, mask)
            ids = merged.token_ids
            action = self.tokenizer.decode(reply.token_ids).removesuffix(self.tokenizer.eos_token)
            obs, reward, terminated, truncated, info = await env.step(action)
            if terminated or truncated:
                break
            told = [*chat, {"role": "assistant", "content": action}]
            chat = [*told, {"role": "user", "content": obs["text"]}]
            merged, longer, _ = await self.ct_merge_context_msg(told, chat, ids, mask)
            if len(longer) >= room:
                _, reward, _, _, info = await env.finish()
                break
            ids, mask = merged.token_ids, longer
        if "fault" in info:
            raise og.Fault(info["reason"])
        tokens = {"response_ids": ids[len(prompt) :][:room], "response_mask": mask[:room]}
        return AgentLoopOutput(prompt_ids=prompt, **tokens, reward_score=reward, metrics={})
