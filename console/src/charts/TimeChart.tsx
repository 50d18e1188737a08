import "uplot/dist/uPlot.min.css";

import { UnstyledButton, useComputedColorScheme } from "@mantine/core";
import { type KeyboardEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import uPlot from "uplot";
import { LOCAL_ZONE } from "@/format/time";
import type { Line, Mark } from "./lines";
import { lineColor } from "./palette";
import { aligned, drawMarks, type Look, lookOf, plotOptions } from "./plotOptions";
import { type Cursor, Readout } from "./Readout";
import classes from "./TimeChart.module.css";

export interface TimeChartProps {
  /** What it shows, for those who cannot see it. */
  label: string;
  lines: Line[];
  /** The time axis, in epoch milliseconds. By default, that of the data. */
  from?: number | null;
  to?: number | null;
  /** The length of a bucket in milliseconds, if the points are buckets. */
  step?: number;
  zone?: string;
  marks?: Mark[];
  /** With the legend. */
  height?: number | string;
  /** Called when the user drags across a span, or presses + or -. */
  onZoom?: (from: number, to: number) => void;
}

/** Lines over time, on as many Y axes as they name. All charts of a page share one cursor. */
export function TimeChart({
  label,
  lines,
  from,
  to,
  step = 0,
  zone = LOCAL_ZONE,
  marks = [],
  height = 240,
  onZoom,
}: TimeChartProps) {
  const scheme = useComputedColorScheme("light", { getInitialValueInEffect: false });
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [hidden, setHidden] = useState<string[]>([]);
  const [cursor, setCursor] = useState<Cursor | null>(null);

  const colored = useMemo(
    () => lines.map((line, place) => ({ ...line, color: line.color ?? place })),
    [lines],
  );
  const shown = useMemo(() => colored.filter((line) => !hidden.includes(line.label)), [colored, hidden]);
  const data = useMemo(() => aligned(shown, step), [shown, step]);
  const looks = JSON.stringify(shown.map(lookOf));
  const latest = useRef({ data, from, to, marks, onZoom });
  latest.current = { data, from, to, marks, onZoom };

  useLayoutEffect(() => {
    const element = frame.current as HTMLDivElement;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const options = plotOptions(JSON.parse(looks) as Look[], zone, scheme);
    const made = new uPlot(
      {
        ...options,
        ...size(),
        scales: {
          ...options.scales,
          x: {
            range: (_, min, max) => [
              latest.current.from ?? min,
              latest.current.to ?? (max > min ? max : min + 1000),
            ],
          },
        },
        cursor: {
          y: false,
          drag: { setScale: false, dist: 6 },
          points: { size: 6 },
          sync: { key: "page", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
        },
        hooks: {
          draw: [
            (self) => {
              drawMarks(self, latest.current.marks, scheme);
              element.dataset.drawn = `${self.scales.x?.min}`;
            },
          ],
          setCursor: [
            (self) => {
              const left = self.cursor.left ?? -1;
              const active = left >= 0 && element.matches(":hover, :focus-visible");
              setCursor(
                active
                  ? {
                      time: self.posToVal(left, "x"),
                      perPixel: self.posToVal(1, "x") - self.posToVal(0, "x"),
                      left: left + self.over.offsetLeft,
                      width: element.clientWidth,
                    }
                  : null,
              );
            },
          ],
          setSelect: [
            (self) => {
              const { left, width } = self.select;
              if (width > 0)
                latest.current.onZoom?.(
                  Math.floor(self.posToVal(left, "x")),
                  Math.ceil(self.posToVal(left + width, "x")),
                );
              self.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
            },
          ],
        },
      },
      latest.current.data,
      element,
    );
    plot.current = made;
    const observer = new ResizeObserver(() => {
      if (made.width !== size().width || made.height !== size().height) made.setSize(size());
    });
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [looks, zone, scheme]);

  const marksKey = marks.map((mark) => `${mark.time}-${mark.end}`).join();
  // biome-ignore lint/correctness/useExhaustiveDependencies: the plot reads the range and the marks through `latest`
  useLayoutEffect(() => plot.current?.setData(data), [data, from, to, marksKey]);

  function onKeyDown(event: KeyboardEvent) {
    const self = plot.current as uPlot;
    const width = self.over.clientWidth;
    const left = cursor ? (self.cursor.left ?? 0) : width;
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const scale = { "+": 0.25, "-": 1 }[event.key];
    if (move) self.setCursor({ left: Math.min(width, Math.max(0, left + (move * width) / 50)), top: 10 });
    if (scale && !event.ctrlKey && !event.metaKey) {
      const middle = cursor ? left : width / 2;
      onZoom?.(
        Math.floor(self.posToVal(middle - scale * width, "x")),
        Math.ceil(self.posToVal(middle + scale * width, "x")),
      );
    }
  }
  const toggle = (name: string) =>
    setHidden(hidden.includes(name) ? hidden.filter((each) => each !== name) : [...hidden, name]);
  const axes = [...new Set(shown.map(lookOf).map((look) => look.axis))];

  return (
    <figure className={classes.chart} style={{ height }}>
      <div
        ref={frame}
        className={classes.frame}
        role="img"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys move the cursor
        tabIndex={0}
        onKeyDown={onKeyDown}
        onBlur={() => setCursor(null)}
        aria-label={axes.length > 1 ? `${label}, on ${axes.length} axes: ${axes.join(" and ")}` : label}
      />
      {cursor && (
        <Readout cursor={cursor} lines={shown} marks={marks} step={step} zone={zone} scheme={scheme} />
      )}
      {lines.length > 1 && (
        <figcaption className={classes.legend}>
          {colored.map((line, place) => (
            <UnstyledButton
              key={place}
              className={classes.entry}
              aria-pressed={!hidden.includes(line.label)}
              onClick={() => toggle(line.label)}
            >
              <span
                className={classes.swatch}
                data-dashed={line.dashed}
                data-faint={line.faint}
                style={{ color: lineColor(line.color, scheme) }}
              />
              {line.label}
            </UnstyledButton>
          ))}
        </figcaption>
      )}
    </figure>
  );
}
