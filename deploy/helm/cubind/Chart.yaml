apiVersion: v2
name: cubind
description: A compile daemon for GPU kernels on each node, and a Valkey that they share
version: 0.1.0
appVersion: 0.1.0
