name: dead-sensor
description: Finds a sensor that has gone silent, and one that is stuck on a single value.
parameters:
  patience: {type: duration, default: 10m}
blocks:
  humidity: {type: measurement, metric: humidity}
  silent: {type: missing_data, duration: $patience, inputs: {value: humidity}}
  unchanged: {type: missing_data, duration: 30m, ignore_repeats: true, inputs: {value: humidity}}
  stuck: {type: and, inputs: {value1: unchanged.missing, value2: silent.present}}
  warn_silent: {type: raise_alarm, name: sensor-silent, inputs: {create: silent.missing, clear: silent.present}}
  warn_stuck:
    type: raise_alarm
    name: sensor-stuck
    severity: minor
    inputs: {create: stuck, clear: unchanged.present}
