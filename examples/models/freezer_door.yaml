name: freezer-door
description: Reports a door left open for five minutes, even if the freezer sends nothing more.
blocks:
  door: {type: measurement, metric: door_open}
  left_open: {type: threshold, value: 0.5, duration: 5m, inputs: {value: door}}
  warn:
    type: raise_alarm
    name: door-left-open
    message: The door has been open for five minutes
    inputs: {create: left_open.breached, clear: left_open.within}
  openings: {type: crossing_counter, window: 1h, inputs: {value: door}}
  keep: {type: write_measurement, metric: openings_in_last_hour, inputs: {value: openings}}
