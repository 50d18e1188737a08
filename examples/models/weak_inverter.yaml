name: weak-inverter
description: Finds a solar inverter that yields less than its neighbours under the same sky.
blocks:
  power: {type: measurement, metric: power}
  peers: {type: peer_z_score, window: 30m, period: 10m, least_deviation: 50, inputs: {value: power}}
  weak: {type: threshold, value: -5, direction: below, hysteresis: 2, duration: 20m, inputs: {value: peers}}
  warn: {type: raise_alarm, name: weak-inverter, inputs: {create: weak.breached, clear: weak.within}}
  site: {type: group_statistics, period: 1h, inputs: {value: power}}
  total: {type: expression, expression: mean * count, inputs: {mean: site.average, count: site.device_count}}
  keep: {type: write_measurement, metric: total_power, device: site, inputs: {value: total}}
