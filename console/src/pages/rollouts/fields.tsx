import { TextInput, type TextInputProps } from "@mantine/core";
import type { Plan } from "./plan";

export interface PlanProps {
  plan: Plan;
  change: (part: Plan) => void;
  /** The server's refusal of the plan, whose parts are shown at the fields that they name. */
  refusal?: string;
}

export const faultAt = (path: string, refusal = "") =>
  refusal
    .split(/; (?=[\w.]+: )/)
    .find((fault) => fault.startsWith(`${path}: `))
    ?.slice(path.length + 2);

type TypedProps = Omit<TextInputProps, "value" | "onChange"> & {
  value: string | number | null | undefined;
  onChange: (typed: never) => void;
};

/** A number or a duration, passed on as typed, and as null when empty. A slip is refused, never read as "no limit". */
export const Typed = ({ value, onChange, ...rest }: TypedProps) => (
  <TextInput
    {...rest}
    value={value ?? ""}
    onChange={(event) => onChange((event.target.value.trim() || null) as never)}
  />
);
