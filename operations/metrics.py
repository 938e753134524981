"""Collects Prometheus metrics for the whole installation. They name no tenant."""

from collections.abc import Iterator

from django.utils import timezone
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from runs.models import Counter, Lane, Run
from runs.queue.presence import workers_alive

_COUNTERS = {
    "runs": ("Runs that ended.", "status"),
    "provider_errors": ("Requests to providers that failed, retried ones too.", "status"),
    "leases_lost": ("Runs that were taken back from a silent process.", "source"),
}


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        waiting = Lane.everywhere.filter(state="open").values_list("workspace_id", "id")
        queued, now, oldest = 0, timezone.now(), 0.0
        for workspace_id, lane_id in waiting:
            runs = Run.objects.of(workspace_id).filter(lane=lane_id, status="queued")
            if first := runs.order_by("id").first():
                queued += runs.count()
                oldest = max(oldest, (now - first.created_at).total_seconds())
        in_flight = Run.everywhere.filter(lease_until__isnull=False).count()
        for name, meaning, value in (
            ("queue_age_seconds", "How long the oldest queued run has waited.", oldest),
            ("runs_queued", "Runs that wait for a worker, a cap or money.", queued),
            ("runs_in_flight", "Runs that a worker or a web process holds.", in_flight),
            ("workers", "Workers that are running.", workers_alive()),
        ):
            yield GaugeMetricFamily(f"greenroom_{name}", meaning, value)
        for name, (meaning, label) in _COUNTERS.items():
            family = CounterMetricFamily(f"greenroom_{name}", meaning, labels=[label])
            for counter in Counter.objects.filter(name=name).order_by("label"):
                family.add_metric([counter.label], counter.value)
            yield family


def metrics_text() -> bytes:
    registry = CollectorRegistry()
    registry.register(_Installation())
    return generate_latest(registry)
