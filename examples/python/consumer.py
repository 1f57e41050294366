"""A pika consumer that exports the metrics from which Thumper reads handler errors and retries."""

import json
import logging
import os

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.spec import Basic, BasicProperties
from prometheus_client import Counter, start_http_server

BROKER = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://127.0.0.1"))
QUEUE = os.environ.get("QUEUE", "orders")
LABELS = (BROKER.virtual_host, QUEUE)

consumed = Counter("thumper_client_consumed_total", "Deliveries, by outcome.", ["vhost", "queue", "outcome"])
errors = Counter("thumper_client_errors_total", "Handler errors, by class.", ["vhost", "queue", "class"])
retries = Counter("thumper_client_retries_total", "Second and later attempts.", ["vhost", "queue", "attempt"])


def handle(body: bytes) -> None:
    """Replace this with your own work."""
    order = json.loads(body)
    logging.info("handled order %s", order["id"])


def on_message(channel: BlockingChannel, method: Basic.Deliver, properties: BasicProperties, body: bytes) -> None:
    earlier = (properties.headers or {}).get("x-delivery-count")  # Quorum queues set it.
    if isinstance(earlier, int) and earlier > 0:
        retries.labels(*LABELS, str(earlier + 1) if earlier < 10 else "_other").inc()
    try:
        handle(body)
    except Exception as error:
        logging.exception("the handler failed")
        consumed.labels(*LABELS, "error").inc()
        # Use the class, not the text: the text can contain private data, and has too many values.
        errors.labels(*LABELS, type(error).__name__).inc()
        channel.basic_reject(method.delivery_tag, requeue=False)
    else:
        consumed.labels(*LABELS, "ack").inc()
        channel.basic_ack(method.delivery_tag)


def main() -> None:
    # Export each outcome at 0, so that the first failure shows as an increase.
    for outcome in ("ack", "error"):
        consumed.labels(*LABELS, outcome)
    start_http_server(int(os.environ.get("METRICS_PORT", "9464")), os.environ.get("METRICS_HOST", "127.0.0.1"))

    channel = pika.BlockingConnection(BROKER).channel()
    channel.basic_qos(prefetch_count=10)
    channel.basic_consume(QUEUE, on_message)
    channel.start_consuming()


if __name__ == "__main__":
    main()
