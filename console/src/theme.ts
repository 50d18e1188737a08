import { type CSSVariablesResolver, createTheme } from "@mantine/core";

/** Each hue as text on a light and on a dark page, and as a fill behind white text: all at a contrast of 4.5 or more. */
const TONES = {
  blue: ["#2453c4", "#8fb4ff", "#2b5fd9"],
  red: ["#b42323", "#ff9b94", "#c92a2a"],
  orange: ["#a34207", "#ffb273", "#b94a08"],
  yellow: ["#7d5a00", "#f2cf66", "#8a6400"],
  green: ["#176b37", "#74d99a", "#1d7d42"],
  teal: ["#086a56", "#63dcbc", "#087a62"],
  violet: ["#5f3dc4", "#bba7ff", "#6741d9"],
  gray: ["#4b5565", "#b4bcc9", "#5b6575"],
} as const;

function toneVariables(scheme: 0 | 1) {
  const entries = Object.entries(TONES).flatMap(([name, shades]) => [
    ...["text", "light-color", "outline"].map((use) => [`--mantine-color-${name}-${use}`, shades[scheme]]),
    [`--mantine-color-${name}-filled`, shades[2]],
    [`--mantine-color-${name}-filled-hover`, shades[0]],
  ]);
  return {
    ...Object.fromEntries(entries),
    "--mantine-color-error": TONES.red[scheme],
    "--mantine-color-anchor": TONES.blue[scheme],
  };
}

export const cssVariables: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    ...toneVariables(0),
    "--mantine-color-text": "#171c26",
    "--mantine-color-dimmed": "#5b6575",
    "--mantine-color-placeholder": "#6b7484",
    "--page": "#f5f6f8",
    "--line": "#e2e5ea",
    "--hover": "#f1f3f6",
  },
  dark: {
    ...toneVariables(1),
    "--mantine-color-dimmed": "#9aa4b4",
    "--mantine-color-placeholder": "#8d97a8",
    "--page": "#0f1218",
    "--line": "#272d39",
    "--hover": "#202632",
  },
});

const overlayProps = { backgroundOpacity: 0.4 };
const closeLabel = { "aria-label": "Close" };
const clearable = { clearButtonProps: { "aria-label": "Clear" } };

export const theme = createTheme({
  fontFamily: "Inter, system-ui, sans-serif",
  fontSizes: { xs: "0.75rem", sm: "0.8125rem", md: "0.875rem", lg: "1rem", xl: "1.125rem" },
  headings: {
    fontWeight: "600",
    sizes: { h1: { fontSize: "1.25rem" }, h2: { fontSize: "0.875rem" }, h3: { fontSize: "0.8125rem" } },
  },
  defaultRadius: 6,
  cursorType: "pointer",
  respectReducedMotion: true,
  colors: {
    blue: [
      "#eef3ff",
      "#dbe5fd",
      "#b5c9f8",
      "#8fb4ff",
      "#6890ee",
      "#4a78e6",
      "#2b5fd9",
      "#2453c4",
      "#2b5fd9",
      "#1a3c8f",
    ],
    dark: [
      "#dde2ea",
      "#b4bcc9",
      "#9aa4b4",
      "#6b7484",
      "#333b4a",
      "#29303d",
      "#1e232e",
      "#171b23",
      "#12161d",
      "#0f1218",
    ],
  },
  components: {
    ActionIcon: { defaultProps: { variant: "subtle", color: "gray" } },
    Badge: { defaultProps: { variant: "light", radius: "sm", tt: "none", fw: 550, fz: "xs", lts: 0, px: 7 } },
    Button: { defaultProps: { fw: 550 } },
    Drawer: { defaultProps: { position: "right", overlayProps, closeButtonProps: closeLabel } },
    Menu: { defaultProps: { shadow: "md", position: "bottom-end", withInitialFocusPlaceholder: false } },
    Modal: { defaultProps: { radius: "md", overlayProps, closeButtonProps: closeLabel } },
    MultiSelect: { defaultProps: clearable },
    Notification: { defaultProps: { withBorder: true, closeButtonProps: closeLabel } },
    Paper: { defaultProps: { radius: "md" } },
    Select: { defaultProps: { ...clearable, allowDeselect: false, checkIconPosition: "right" } },
    Table: { defaultProps: { verticalSpacing: 7, horizontalSpacing: "md", highlightOnHover: true } },
    // Names are case-sensitive.
    TagsInput: { defaultProps: { isDuplicate: (tag: string, tags: string[]) => tags.includes(tag) } },
    Tooltip: {
      defaultProps: { openDelay: 300, fz: "xs", events: { hover: true, focus: true, touch: false } },
    },
  },
});
