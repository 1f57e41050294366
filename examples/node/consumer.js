// An amqplib consumer that exports the metrics from which Thumper reads handler errors and retries.
"use strict";

const http = require("node:http");
const amqp = require("amqplib");
const { Counter, collectDefaultMetrics, register } = require("prom-client");

const url = process.env.AMQP_URL ?? "amqp://127.0.0.1";
const queue = process.env.QUEUE ?? "orders";
const vhost = decodeURIComponent(new URL(url).pathname.slice(1)) || "/";

/**
 * @param {string} name
 * @param {string} help
 * @param {string} label The label after vhost and queue.
 * @returns {Counter<string>}
 */
function counter(name, help, label) {
  return new Counter({ name, help, labelNames: ["vhost", "queue", label] });
}

const consumed = counter("thumper_client_consumed_total", "Deliveries, by outcome.", "outcome");
const errors = counter("thumper_client_errors_total", "Handler errors, by class.", "class");
const retries = counter("thumper_client_retries_total", "Second and later attempts.", "attempt");

/**
 * Replace this with your own work.
 * @param {Buffer} body
 * @returns {Promise<void>}
 */
async function handle(body) {
  /** @type {{id: number}} */
  const order = JSON.parse(body.toString());
  console.log(`handled order ${order.id}`);
}

/**
 * @param {import("amqplib").Channel} channel
 * @param {import("amqplib").ConsumeMessage | null} message
 * @returns {Promise<void>}
 */
async function onMessage(channel, message) {
  if (message === null) throw new Error("the broker cancelled the consumer");
  const earlier = message.properties.headers?.["x-delivery-count"]; // Quorum queues set it.
  if (Number.isInteger(earlier) && earlier > 0) {
    retries.labels(vhost, queue, earlier < 10 ? String(earlier + 1) : "_other").inc();
  }
  try {
    await handle(message.content);
  } catch (error) {
    console.error("the handler failed:", error);
    consumed.labels(vhost, queue, "error").inc();
    // Use the class, not the text: the text can contain private data, and has too many values.
    errors.labels(vhost, queue, error instanceof Error ? error.constructor.name : "error").inc();
    channel.reject(message, false);
    return;
  }
  consumed.labels(vhost, queue, "ack").inc();
  channel.ack(message);
}

/** @returns {Promise<void>} */
async function main() {
  // Export each outcome at 0, so that the first failure shows as an increase.
  for (const outcome of ["ack", "error"]) consumed.labels(vhost, queue, outcome).inc(0);
  collectDefaultMetrics(); // Thumper detects a restart by process_start_time_seconds.
  http
    .createServer(async (_, response) => {
      response.setHeader("Content-Type", register.contentType).end(await register.metrics());
    })
    .listen(Number(process.env.METRICS_PORT ?? 9464), process.env.METRICS_HOST ?? "127.0.0.1");

  const connection = await amqp.connect(url);
  connection.on("close", () => process.exit(1));
  const channel = await connection.createChannel();
  await channel.prefetch(10);
  await channel.consume(queue, (message) => onMessage(channel, message));
}

main();
