import { Textarea, type TextareaProps } from "@mantine/core";

/** Keeps a number that is too big for a float as it was typed. In a browser that cannot, parsing fails. */
function keepDigits(_: string, value: unknown, context?: { source: string }) {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  return (JSON as unknown as { rawJSON: (digits?: string) => unknown }).rawJSON(context?.source);
}

/** The JSON object in `text`, or null if it holds none. Blank text is an empty object. */
export function parseObject(text: string): Record<string, unknown> | null {
  try {
    const parsed = JSON.parse(text.trim() || "{}", keepDigits);
    return typeof parsed === "object" && !Array.isArray(parsed) ? parsed : null;
  } catch {
    return null;
  }
}

export const pretty = (value: unknown) => JSON.stringify(value, null, 2);

type JsonFieldProps = { value: string; onChange: (text: string) => void } & Omit<
  TextareaProps,
  "value" | "onChange"
>;

export function JsonField({ value, onChange, ...rest }: JsonFieldProps) {
  return (
    <Textarea
      autosize
      minRows={3}
      maxRows={16}
      spellCheck={false}
      styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)" } }}
      error={!parseObject(value) && 'Write a JSON object, such as {"mode": "eco"}.'}
      {...rest}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}
