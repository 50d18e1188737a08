name: unusual-temperature
description: Needs no limit. It raises an alarm when a machine strays far from its own past.
parameters:
  sigmas: {type: number, default: 4}
  memory: {type: duration, default: 30d}
blocks:
  temperature: {type: measurement, metric: value}
  smooth: {type: average, window: 1h, inputs: {value: temperature}}
  score: {type: z_score, window: $memory, warm_up: 3d, inputs: {value: smooth}}
  size: {type: expression, expression: abs(score), inputs: {score: score}}
  unusual: {type: threshold, value: $sigmas, hysteresis: 1, duration: 30m, inputs: {value: size}}
  keep: {type: write_measurement, metric: score, inputs: {value: score}}
  warn: {type: raise_alarm, name: unusual-temperature, inputs: {create: unusual.breached, clear: unusual.within}}
