apiVersion: v2
name: web
description: A chart with a hook, for the scenarios to install.
version: 1.0.0
