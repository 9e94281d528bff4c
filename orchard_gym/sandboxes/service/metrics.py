"""What `/metrics` shows. Each replica counts for itself."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from orchard_gym.sandboxes.service.fleet import Fleet

_BUCKETS = (0.002, 0.01, 0.05, 0.25, 1, 5, 30, 300)


class Metrics:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._requests = Histogram(
            "orchard_request_seconds",
            "Requests, by the time until their response began.",
            ("method", "route", "status"),
            buckets=_BUCKETS,
            registry=self._registry,
        )

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        known = method if method in ("GET", "POST", "PUT", "DELETE") else "other"
        self._requests.labels(known, route, status).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("orchard_sandboxes", "Sandboxes of all keys.", self._fleet.count)
        yield CounterMetricFamily(
            "orchard_sandboxes_expired", "Sandboxes that idled out.", self._fleet.expired
        )

    def text(self) -> bytes:
        return generate_latest(self._registry)
