#!/bin/sh
# Needs a running server: fleetward serve
set -eu
cd "$(dirname "$0")"

fleetward devices seed myDemoThings 1000

# This stands in for the real devices. All 1,000 connect and ask for work, the excluded too.
fleetward simulate --query 'myDemoThings*' --every 0 --duration 600 &
trap 'kill $!' EXIT

fleetward rollout create rapid --document job.json --query 'myDemoThings*' --exclude exclude.csv --continuous
fleetward rollout watch rapid --timeout 5m
fleetward devices delete --query 'myDemoThings*' --yes && fleetward rollout delete rapid --force
