name: daily-energy
description: Writes each day's consumption at local midnight, across restarts and dropouts of the meter.
parameters:
  zone: {type: text, default: Europe/Berlin}
blocks:
  meter: {type: measurement, metric: energy}
  midnight: {type: cron_timer, schedule: "0 0 * * *", timezone: $zone}
  used: {type: counter_increase, inputs: {value: meter, reset: midnight}}
  keep: {type: write_measurement, metric: energy_per_day, inputs: {value: used.total, send: midnight}}
