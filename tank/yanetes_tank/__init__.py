"""Runs a pod's load exercise with Yandex Tank, and prints the report for the operator."""
