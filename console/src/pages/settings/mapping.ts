import type { Schemas } from "@/api/client";

export type Rule = Schemas["MappingRule-Output"];

export const BLANK_RULE: Rule = {
  topic: "",
  device: null,
  device_field: null,
  time_field: null,
  time_unit: "ms",
  timezone: "UTC",
  age_field: null,
  rows: null,
  values: null,
  metric: null,
  ignore: [],
  rename: {},
  quoted_numbers: false,
  device_topics: [],
};

/** Each preset's name for people, and a message of the kind that it reads. */
export const PRESETS: Record<string, { label: string; payload: string } | undefined> = {
  tasmota: { label: "Tasmota", payload: '{"Time": "2026-03-04T12:00:00", "ENERGY": {"Power": 44}}' },
  zigbee2mqtt: { label: "Zigbee2MQTT", payload: '{"temperature": 21.5, "battery": 97}' },
  esphome: { label: "ESPHome", payload: "21.5" },
  thingsboard: { label: "ThingsBoard", payload: '{"temperature": 21.5}' },
};

/** A topic that the pattern matches. */
export const exampleTopic = (pattern: string) =>
  pattern.replace(/\{(\w+)\}/g, "my-$1").replace(/[+#]/g, "any");
