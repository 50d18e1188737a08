name: leaking-tank
description: Closes the main valve when a tank's level falls while its pump is off.
blocks:
  level: {type: measurement, metric: level}
  pump: {type: measurement, metric: pump_on}
  slope: {type: gradient, window: 10m, inputs: {value: level}}
  loss: {type: expression, expression: "pump ? 0 : -slope * 3600", inputs: {pump: pump, slope: slope}}
  leaking: {type: threshold, value: 20, duration: 15m, inputs: {value: loss}}
  rounded: {type: rounding, inputs: {value: loss}}
  text: {type: text_substitution, template: "Losing #{litres} litres an hour", inputs: {litres: rounded}}
  warn: {type: raise_alarm, name: leak, severity: critical, inputs: {create: leaking.breached, message: text}}
  close: {type: send_command, name: close_valve, parameters: {valve: main}, inputs: {create: leaking.breached}}
