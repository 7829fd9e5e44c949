apiVersion: v2
name: yanetes
description: Job interviews for pods, tickets for changes, and quotas that follow demand.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
