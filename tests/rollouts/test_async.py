import asyncio

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.wrappers import ApiDrift
from tests.helpers import Counter, add, pids_running, unique_sleep, wait_until
from tests.rollouts.envs import Watched


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


async def solve(kind, **options):
    async with og.make_async(kind, **options) as env:
        await env.reset(seed=0)
        assert og.get_system_prompt(env) and og.get_tools(env) and og.get_tasks(env)
        while True:
            _, reward, terminated, truncated, _ = await env.step(og.oracle_action(env))
            if terminated or truncated:
                return reward


def test_domains_mix_on_one_loop():
    async def main():
        return await asyncio.gather(*map(solve, ["swe", "gui", "claw", "Orchard/Claw-A2A-v0", Counter] * 2))

    assert asyncio.run(main()) == [1] * 10


def test_steps_overlap_and_keep_to_one_thread(tmp_path):
    async def meet():
        async with og.make_async(Watched) as env:
            await env.reset()
            met = await env.step(og.call("meet", place=str(tmp_path), count=40))
            return met[0]["text"], (await env.step(og.call("query")))[0]["text"]

    async def main():
        return await asyncio.gather(*(meet() for _ in range(40)))

    assert set(asyncio.run(main())) == {("Met.", "7")}


def test_it_is_asked_through_its_wrappers():
    plain = ApiDrift(Counter(), rate=1)
    plain.reset(seed=3)

    async def main():
        async with og.make_async(Counter, wrappers=[lambda env: ApiDrift(env, rate=1)]) as env:
            await env.reset(seed=3)
            assert og.get_tools(env) == og.get_tools(plain) != og.get_tools(Counter())
            assert og.oracle_action(env) == og.oracle_action(plain)
            for function in (og.finish, og.fork):
                with pytest.raises(og.InputError, match="its own finish"):
                    function(env)

    asyncio.run(main())


def test_it_is_asked_on_its_own_thread():
    class Prompted(Watched):
        system_prompt = property(lambda self: str(self.query()))

    assert og.get_system_prompt(og.make_async(Prompted)) == "7"


def test_finish_and_fork():
    async def main():
        async with og.make_async(Counter, task_id="count/1") as env:
            await env.reset()
            branch = await env.fork()
            assert (await env.finish())[1] == 0
            with pytest.raises(gym.error.ResetNeeded):
                await env.step(add(1))
        async with branch:
            await branch.step(add(1))
            assert (await branch.step(og.FINISH))[1] == 1
        await env.close()
        with pytest.raises(gym.error.ClosedEnvironmentError):
            await env.reset()

    asyncio.run(main())


def test_errors_arrive_as_from_a_plain_env():
    async def main():
        async with og.make_async(Watched, unlucky="count/2") as env:
            with pytest.raises(og.Fault, match="No disk"):
                await env.reset(options={"task_id": "count/2"})
            await env.reset(options={"task_id": "count/1"})
            assert (await env.step(og.call("fail", how="fault")))[4]["fault"] == "infrastructure"

    asyncio.run(main())
    with pytest.raises(og.InputError, match="colour"):
        og.make_async(Counter, colour="red")


@pytest.mark.parametrize("ending", ["", og.call("submit")])
def test_a_cancelled_step_still_runs_and_its_reward_is_kept(tmp_path, ending):
    calls = ", ".join(filter(None, [og.call("meet", place=str(tmp_path), count=2), add(1), ending]))

    async def main():
        async with og.make_async(Watched, task_id="count/1") as env:
            await env.reset()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(env.step(f"[{calls}]"), 0.05)
            (tmp_path / "me.here").touch()
            return await env.finish()

    assert asyncio.run(main())[1:4] == (1, True, False)


def test_cancelling_a_task_stops_its_command(runtime):
    seconds = unique_sleep()

    async def work():
        async with og.make_async("swe", runtime=runtime) as env:
            await env.reset(seed=0)
            await env.step(og.call("bash", command=f"sleep {seconds}"))

    async def main():
        task = asyncio.create_task(work())
        await until(lambda: pids_running(seconds))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    wait_until(lambda: not pids_running(seconds), seconds=10)
