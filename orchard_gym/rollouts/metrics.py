"""A run's summary. docs/evaluation.md defines each figure."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from orchard_gym.core.errors import InputError
from orchard_gym.traces.format import VERSION, Trace

_Z = 1.959964  # 95%


@dataclass(frozen=True, slots=True)
class Score:
    """The little of a trace that a summary needs."""

    task_id: str
    tags: tuple[str, ...]
    is_success: bool
    fault: str | None
    fault_reason: str | None
    reward: float
    steps: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    seconds: float
    agent_seconds: float
    injections: Counter[str] = field(default_factory=Counter)
    by_role: dict[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, trace: Trace) -> "Score":
        try:
            return cls._added_up(trace)
        except (TypeError, OverflowError):
            raise InputError(
                f"Episode {trace.task_id} (repeat {trace.repeat}) has tokens or a cost that are no numbers."
            ) from None

    @classmethod
    def _added_up(cls, trace: Trace) -> "Score":
        turns = [step.model for step in (*trace.steps, *(trace.requests or ())) if step.model]
        costs = [turn["cost"] for turn in turns if "cost" in turn]
        return cls(
            task_id=trace.task_id,
            tags=tuple(dict.fromkeys(trace.tags)),
            is_success=bool(trace.is_success),
            fault=trace.fault,
            fault_reason=trace.reason if trace.fault else None,
            reward=trace.reward,
            steps=sum(step.action is not None for step in trace.steps),
            prompt_tokens=sum(turn.get("prompt_tokens", 0) for turn in turns),
            completion_tokens=sum(turn.get("completion_tokens", 0) for turn in turns),
            cost=sum(costs) if costs else None,
            seconds=trace.seconds,
            agent_seconds=sum(step.agent_seconds for step in trace.steps),
            by_role=_by_role(trace),
            injections=Counter(
                f"{entry['source']}.{entry['kind']}"
                for seen in (trace.start, *trace.steps)
                if seen and isinstance(noise := seen.info.get("noise"), list)
                for entry in noise
                if isinstance(entry, dict) and entry.keys() >= {"source", "kind"}
            ),
        )


def _by_role(trace: Trace) -> dict[str, Counter[str]]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for step in trace.steps if trace.roles else ():
        used = {key: (step.model or {}).get(key, 0) for key in ("prompt_tokens", "completion_tokens", "cost")}
        totals[step.role or ""].update(steps=int(step.action is not None), **used)
    return totals


def pass_at_k(tries: int, successes: int, k: int) -> float:
    """The chance that at least one of k tries succeeds, estimated without bias."""
    return 1 - math.comb(tries - successes, k) / math.comb(tries, k)


def pass_hat_k(tries: int, successes: int, k: int) -> float:
    """The chance that all of k tries succeed, estimated without bias."""
    return math.comb(successes, k) / math.comb(tries, k)


def confidence_interval(counts: Sequence[tuple[int, int]]) -> list[float]:
    """Wilson's 95% interval from each task's (tries, successes).

    Tries of one task resemble each other, so the sample counts for less than its size: it is set
    from the variance between tasks, and lies between the numbers of tasks and of episodes.
    """
    tasks, total = len(counts), sum(tries for tries, _ in counts)
    rate = sum(successes for _, successes in counts) / total
    size = float(tasks)
    if tasks > 1 and 0 < rate < 1:
        spread = sum((successes - rate * tries) ** 2 for tries, successes in counts)
        variance = tasks / (tasks - 1) * spread / total**2
        size = min(max(rate * (1 - rate) / variance, tasks), total) if variance else total
    centre = rate + _Z**2 / (2 * size)
    margin = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
    low, high = ((centre + sign * margin) / (1 + _Z**2 / size) for sign in (-1, 1))
    return [0.0 if rate == 0 else low, 1.0 if rate == 1 else high]


def _counts(scores: Sequence[Score]) -> list[tuple[int, int]]:
    tries = Counter(score.task_id for score in scores if not score.fault)
    successes = Counter(score.task_id for score in scores if score.is_success)
    return [(count, successes[task_id]) for task_id, count in sorted(tries.items())]


def rates(scores: Sequence[Score]) -> dict[str, Any]:
    faults = sum(score.fault is not None for score in scores)
    successes = sum(score.is_success for score in scores)
    scored = len(scores) - faults
    return {
        "episodes": len(scores),
        "faults": faults,
        "successes": successes,
        "success_rate": successes / scored if scored else None,
        "confidence_interval": confidence_interval(_counts(scores)) if scored else None,
        "success_rate_with_faults": successes / len(scores) if scores else None,
    }


def summarize(scores: Sequence[Score]) -> dict[str, Any]:
    scored = [score for score in scores if not score.fault]
    counts = _counts(scores)
    most = max((tries for tries, _ in counts), default=0)
    ks = [k for k in range(1, most + 1) if k <= 10 or k == most or k.bit_count() == 1]
    by_tag: dict[str, list[Score]] = defaultdict(list)
    by_fault: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        for tag in score.tags:
            by_tag[tag].append(score)
        if score.fault:
            by_fault[score.fault].append(score)
    costs = [score.cost for score in scores if score.cost is not None]
    by_role: dict[str, Counter[str]] = defaultdict(Counter)
    for score in scores:
        for role, totals in score.by_role.items():
            by_role[role].update(totals)
    return {
        "version": VERSION,
        **rates(scores),
        "tasks": len({score.task_id for score in scores}),
        "pass_at_k": {str(k): fmean(pass_at_k(n, c, k) for n, c in counts if n >= k) for k in ks},
        "pass_hat_k": {str(k): fmean(pass_hat_k(n, c, k) for n, c in counts if n >= k) for k in ks},
        "mean_reward": fmean(score.reward for score in scored) if scored else None,
        "mean_steps": fmean(score.steps for score in scored) if scored else None,
        "prompt_tokens": sum(score.prompt_tokens for score in scores),
        "completion_tokens": sum(score.completion_tokens for score in scores),
        "cost": math.fsum(costs) if costs else None,
        "seconds": round(math.fsum(score.seconds for score in scores), 3),
        "agent_seconds": round(math.fsum(score.agent_seconds for score in scores), 3),
        "by_tag": {tag: rates(group) for tag, group in sorted(by_tag.items())},
        "by_fault": {
            code: {"episodes": len(group), "example": group[0].fault_reason}
            for code, group in sorted(by_fault.items())
        },
        **({"by_role": {role: dict(each) for role, each in by_role.items()}} if by_role else {}),
    }


def compare(clean: dict[str, Any], noisy: dict[str, Any], noisy_scores: Iterable[Score]) -> dict[str, Any]:
    """Two summaries side by side. The gap's interval is Newcombe's, made from theirs."""
    gap = interval = None
    if (first := clean["success_rate"]) is not None and (second := noisy["success_rate"]) is not None:
        (low, high), (noisy_low, noisy_high) = clean["confidence_interval"], noisy["confidence_interval"]
        gap = first - second
        interval = [
            gap - math.hypot(first - low, noisy_high - second),
            gap + math.hypot(high - first, second - noisy_low),
        ]
    injections: Counter[str] = Counter()
    for score in noisy_scores:
        injections.update(score.injections)
    return {
        "clean_success_rate": clean["success_rate"],
        "noisy_success_rate": noisy["success_rate"],
        "gap": gap,
        "gap_interval": interval,
        "injections": dict(sorted(injections.items())),
        "clean": clean,
    }
