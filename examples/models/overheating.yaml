name: overheating
description: Raises an alarm when a pump runs hot for real, and not for one bad reading.
parameters:
  limit: {type: number, default: 80, attribute: max_temperature, description: "In °C; a pump may have its own."}
blocks:
  temperature: {type: measurement, metric: temperature}
  smooth: {type: average, window: 1m, inputs: {value: temperature}}
  hot: {type: threshold, value: $limit, hysteresis: 2, inputs: {value: smooth}}
  keep: {type: write_measurement, metric: temperature_smooth, inputs: {value: smooth}}
  warn: {type: raise_alarm, name: overheating, inputs: {create: hot.breached, clear: hot.within}}
