apiVersion: v2
name: thumper
description: Holds RabbitMQ queues to their contracts, and tells the owner once
type: application
version: 0.1.0
appVersion: 0.1.0
home: https://github.com/thumper/thumper
