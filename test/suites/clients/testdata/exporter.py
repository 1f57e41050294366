"""A stand-in for celery-exporter: it turns Celery's real events into the series of that exporter that Thumper reads."""

import os
import threading
from typing import TypedDict

from celery import Celery
from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server

DEFAULT_QUEUE = "celery"


class Event(TypedDict, total=False):
    type: str
    uuid: str
    hostname: str
    name: str
    queue: str
    exception: str


app = Celery()
registry = CollectorRegistry()
queue_length = Gauge("celery_queue_length", "Ready messages.", ["queue_name"], registry=registry)
counters = {
    f"task-{kind}": Counter(
        f"celery_task_{kind}",
        "Task events.",
        ["name", "hostname", "queue_name"] + (["exception"] if kind == "failed" else []),
        registry=registry,
    )
    for kind in ("sent", "succeeded", "failed", "rejected", "retried")
}
# By task ID. Only task-sent has the queue, and only it and task-received have the name.
names: dict[str, str] = {}
queues: dict[str, str] = {}


def count(event: Event) -> None:
    task = event.get("uuid", "")
    if "name" in event:
        names[task] = event["name"]
    if "queue" in event:
        queues[task] = event["queue"]
    if event["type"] in counters:
        labels = [names.get(task, "None"), event["hostname"].partition("@")[2], queues.get(task, DEFAULT_QUEUE)]
        if event["type"] == "task-failed":
            labels.append(event["exception"].partition("(")[0])
        counters[event["type"]].labels(*labels).inc()


def serve() -> None:
    """Asks the worker for its queues, and then serves the metrics. Thumper does not use the queues' lengths."""
    while not (workers := app.control.inspect(limit=1).active_queues()):
        pass
    for consumed in workers.values():
        for queue in consumed:
            queue_length.labels(queue["name"])
    start_http_server(int(os.environ["METRICS_PORT"]), "127.0.0.1", registry)


threading.Thread(target=serve, daemon=True).start()
with app.connection() as connection:
    app.events.Receiver(connection, handlers={"*": count}).capture()
