import orchard_gym as og


def bash(env, command):
    return env.step(og.call("bash", command=command))[4]["messages"][0]["content"]


def submit(env):
    _, reward, _, _, info = og.finish(env)
    return reward, info


def solve(env):
    while True:
        _, reward, terminated, truncated, info = env.step(og.oracle_action(env))
        if terminated or truncated:
            return reward, info
