import { expect, test } from "vitest";
import { exactDuration } from "@/format/exactDuration";
import { windowText } from "./plan";

test.each([
  ["0 22 * * Mon-Fri", 21_600, "Mon-Fri 22:00-04:00 UTC"],
  ["30 1 * * *", 1800, "01:30-02:00 UTC"],
  ["0 0 * * Sat-7", 86_400, "Sat-Sun 00:00-24:00 UTC"],
  ["0 22 1 * *", 3600, "0 22 1 * * for 1h (UTC)"],
  ["0 22 * * Fri", 172_800, "0 22 * * Fri for 2d (UTC)"],
])("the window %s is written as it was meant", (opens, duration, text) => {
  expect(windowText({ opens, duration, timezone: "UTC" })).toBe(text);
});

test("a duration in a form is not rounded", () => {
  expect([0, 0.5, 5430, 90_000].map(exactDuration)).toEqual(["0s", "0.5s", "1h30m30s", "1d1h"]);
});
