export type Scheme = "light" | "dark";

export const PALETTES = {
  light: {
    lines: [
      "#2b5fd9",
      "#e0730b",
      "#0f9377",
      "#c2388f",
      "#7a52d6",
      "#a68a00",
      "#1195b8",
      "#d13d3d",
      "#5c8f1e",
      "#6b7484",
    ],
    text: "#5b6575",
    grid: "#eceef2",
    alarm: "#d13d3d",
    update: "#7a52d6",
  },
  dark: {
    lines: [
      "#6c9bff",
      "#ffa24d",
      "#3ecfab",
      "#f07ac2",
      "#ab8dff",
      "#e3c74a",
      "#4cc9ea",
      "#ff7b74",
      "#9ccc5a",
      "#9aa4b4",
    ],
    text: "#9aa4b4",
    grid: "#232935",
    alarm: "#ff7b74",
    update: "#ab8dff",
  },
};

export function lineColor(place: number, scheme: Scheme) {
  const { lines } = PALETTES[scheme];
  return lines[place % lines.length] as string;
}
