#!/bin/sh
# Waits until each URL answers. The gateway and the queue-worker exit if NATS is down when they start, and a pod that
# waits here is not a crash loop that fails the deploy.
set -eu

for url in "$@"; do
  # Some builds of busybox crash on the -T of wget.
  until timeout 5 wget -q -O /dev/null "$url"; do
    echo "waiting for $url"
    sleep 1
  done
done
