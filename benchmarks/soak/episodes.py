"""The long run: `og.collect`, with every episode judged against what was done to it."""

import contextlib
import hashlib
import itertools
import math
import random
import time

import census
import killing
import lives
import numpy as np
import watchdog
from players import STYLES, Player

import orchard_gym as og
from orchard_gym.agents.scripted import Script
from orchard_gym.rollouts.replaying import actions_of

NOISE = ("light", "heavy", "gaia2")
FORK_RATE = 0.1
MEMORY_SAMPLES = 200
MAX_STORED = 10_000  # traces that are written and read back, evenly spread
MAX_GROWTH = 1.05


def warm_up(domain):
    """So that what a process keeps for good, such as the thread that starts sandboxes, is no leak."""
    for taskset in domain.tasksets:
        list(og.collect(domain.env, "noop", domain.shuffled_ids(taskset, 0)[:1], taskset=taskset))


def play(domain, count, seed, folder, report):
    run, draw = _Run(domain, count, seed, report), random.Random(seed)
    order = draw.choices(list(domain.tasksets), [part.share for part in domain.tasksets.values()], k=count)
    samples, slowest = [], 0.0
    with contextlib.ExitStack() as stack:
        collectors = {
            name: iter(stack.enter_context(run.collect(name, order.count(name)))) for name in set(order)
        }
        stored = stack.enter_context(contextlib.closing(_Stored(folder / "episodes.jsonl", report)))
        for number, taskset in enumerate(order, 1):
            if (trace := next(collectors[taskset], None)) is None:  # the time is up
                continue
            watchdog.beat()
            life = lives.by_seed.pop(trace.seed)
            life.end()
            slowest = max(slowest, life.seconds)
            run.judge_episode(taskset, life, trace)
            if number % math.ceil(count / MAX_STORED) == 0:
                stored.add(trace)
            if number % math.ceil(count / MEMORY_SAMPLES) == 0:
                samples.append(census.memory())
            if number % math.ceil(count / 20) == 0:
                report.say(f"{number:,} episodes, {sum(census.memory()[:2]):.0f} MB")
    report.check(not lives.by_seed, f"{len(lives.by_seed)} episodes gave no trace.")
    report.figures["Slowest episode"] = f"{slowest:.0f} s"
    if run.judged >= domain.episodes / 2 and len(samples) >= 10:  # in a shorter run, caches still fill
        _judge_memory(samples, report)


def _judge_memory(samples, report):
    tenths = np.array([np.median(part, axis=0) for part in np.array_split(samples, 10)])
    for what, sizes in zip(("MB of this process", "MB of the browser", "Pages"), tenths.T, strict=True):
        if sizes.any():
            report.figures[f"{what}, in each tenth"] = " ".join(f"{size:.0f}" for size in sizes)
    # In the first half, caches fill, and each thread's heap grows to what its largest episode needs.
    parts = tenths[5:7], tenths[8:]
    early, late = (part[:, :2].sum(axis=1).mean() for part in parts)
    pages = [part[:, 2].mean() for part in parts]
    report.check(pages[1] <= pages[0] + 1, f"The pages' processes grew from {pages[0]:g} to {pages[1]:g}.")
    report.figures["Last two tenths over sixth and seventh"] = f"{late / early:.3f}×, at most {MAX_GROWTH}×"
    report.check(late <= early * MAX_GROWTH, f"Memory grew from {early:.0f} to {late:.0f} MB.")


class _Run:
    def __init__(self, domain, count, seed, report):
        self.domain, self.count, self.seed, self.report = domain, count, seed, report
        self.judged, self.deadline = 0, time.monotonic() + 60 * domain.minutes

    def collect(self, taskset, count):
        return og.collect(
            self.domain.env,
            Player(self),
            itertools.islice(self._planned(taskset), count),
            concurrency=self.domain.tasksets[taskset].concurrency,
            wrappers=[lives.Watched],
            taskset=taskset,
        )

    def _planned(self, taskset):
        draw = random.Random(f"{self.seed} {taskset}")
        for task_id in itertools.cycle(self.domain.shuffled_ids(taskset, self.seed)):
            for _ in range(self.domain.group):
                if time.monotonic() > self.deadline:
                    return
                [style] = draw.choices(list(STYLES), list(STYLES.values()))
                noise = draw.choice(NOISE) if draw.random() < self.domain.noise_rate else None
                life = lives.Life(task_id, draw.getrandbits(48), style, noise)
                life.fork_at = draw.randrange(2) if draw.random() < FORK_RATE else None
                lives.by_seed[life.seed] = life
                self.before(life)
                yield {"task_id": task_id, "seed": life.seed, "noise": life.noise}

    def before(self, life):
        draw = life.draw("victim")
        if self.domain.victims and draw.random() < self.domain.kill_rate:
            victim = draw.choice(self.domain.victims)
            # One browser lasts from the fourth tenth on, so that its memory settles and shows.
            if not (victim.startswith("browser") and self.judged > self.count * 0.3):
                killing.plan(life, victim, self.domain.seconds, self.report)

    def after(self, life, parent, outcome):
        """A branch has ended, or the fork has raised."""
        self.report.count("Played", "forks")
        if isinstance(outcome, Exception):
            life.hits += parent.hits
            code = outcome.code if isinstance(outcome, og.Fault) else "ForkError"
            self._judge(life, f"{code} from fork", 0.0, str(outcome))
        else:
            reward, info = outcome
            self._judge(life, info.get("fault"), reward, info["reason"])

    def judge_episode(self, taskset, life, trace):
        report = self.report
        self.judged += 1
        report.count("Played", "episodes")
        report.count("Played", "steps", len(trace.steps))
        report.count("Played", "format errors", sum("format_error" in step.info for step in trace.steps))
        report.count("Tasksets", taskset)
        report.count("Noise", life.noise or "none")
        self._judge(life, trace.fault, trace.reward, trace.reason)
        if life.hits and not trace.fault and life.style != "reference":
            again = self._undisturbed(taskset, life, trace)
            scores = [(each.reward, each.progress, _gist_of(each.reason)) for each in (trace, again)]
            report.check(
                scores[0] == scores[1], f"A kill changed the score of {life}: {scores}, {trace.reason}"
            )

    def _judge(self, life, fault, reward, reason):
        report = self.report
        if life.style == "reference" and not fault:
            report.check(reward == 1, f"The reference got {reward} in {life}: {reason}")
        if fault and not life.hits:
            life.hits = [(kill, 0) for kill in life.wounds if kill.explains_a_later_fault()][-1:]
        if not life.hits:
            report.count(f"Not hit, {life.style}", fault or f"scored {reward:g}")
            report.check(not fault, f"Nothing hit {life}, yet it ended in {fault}: {reason}")
            return
        sure = [(kill, step) for kill, step in life.hits if kill.victim not in killing.SHARED]
        kill, step = (sure or life.hits)[0]
        row = f"Its {kill.victim} killed" if sure else f"Running as a {kill.victim} was killed"
        report.count(row, fault or "scored as without it")
        if fault and report.rows[row][fault] == 1:
            report.say(f"{row}: {fault}, such as {reason!r:.200}")
        # In its reset or its last step, an episode may start afresh or need the victim no more.
        is_hidden = sure and not fault and life.first_step < step < life.steps
        # Nor need a malformed action or a verdict reach the page.
        is_hidden = is_hidden and (kill.victim != "pages" or (life.style == "reference" and not life.noise))
        report.check(not is_hidden, f"{life} went on after a kill, and was scored: {reason}")
        report.check(not (fault and reward), f"{life} has a fault and a reward.")
        if fault and kill.victim == "page" and len(life.hits) == 1:
            kill.faults += 1
            report.check(kill.faults == 1, f"One page's end took several episodes, such as {life}: {reason}")

    def _undisturbed(self, taskset, life, trace):
        """No kill comes while it holds the lock, but the browser may only now end of an earlier one."""
        episode = {"task_id": life.task_id, "seed": life.seed, "noise": life.noise}
        script = Script(actions_of(trace.steps))
        with lives.lock:
            [again] = og.collect(self.domain.env, script, [episode], taskset=taskset)
            if again.fault == "browser_lost":
                [again] = og.collect(self.domain.env, script, [episode], taskset=taskset)
        return again


class _Stored:
    """Writes traces and reads them back, a batch at a time."""

    BATCH = 100

    def __init__(self, path, report):
        self.path, self.report = path, report
        self.file, self.written = path.open("wb"), []

    def add(self, trace):
        self.file.write(trace.to_line())
        self.written.append(_gist(trace))
        if len(self.written) == self.BATCH:
            self.close()
            self.file, self.written = self.path.open("wb"), []

    def close(self):
        self.file.close()
        read = list(map(_gist, og.read_traces(self.path)))
        self.report.count("Played", "traces read back", len(read))
        self.report.check(read == self.written, "The traces that were read differ from those written.")


def _gist_of(reason):
    """It tells one 0 from another. Later lines may quote a program's output, with its timings."""
    return reason.partition("\n")[0]


def _gist(trace):
    texts = [(step.action, step.messages) for step in trace.steps]
    return trace.seed, trace.reward, trace.fault, hashlib.sha256(ascii(texts).encode()).digest()
