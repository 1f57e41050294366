apiVersion: v2
name: thumper
description: Checks RabbitMQ queues against their contracts, and notifies each owner once
type: application
version: 0.1.0
appVersion: 0.1.0
home: https://github.com/thumper/thumper
