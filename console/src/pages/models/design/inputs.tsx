import { Textarea, type TextareaProps, TextInput, type TextInputProps } from "@mantine/core";
import { useState } from "react";
import { fromYaml, toLine } from "../yaml";

const NUMERIC = ["number", "integer", "duration"];

function write(kind: string, value: unknown) {
  if (value == null) return "";
  return typeof value === "string" && kind !== "value" ? value : toLine(value);
}

function read(kind: string, text: string) {
  if (kind === "text") return text || undefined;
  if (!text.trim()) return undefined;
  if (NUMERIC.includes(kind)) return Number.isFinite(Number(text)) ? Number(text) : text.trim();
  return fromYaml(text);
}

type ValueInputProps = Omit<TextareaProps, "value" | "onChange"> & {
  kind: string;
  value: unknown;
  onChange: (value: unknown) => void;
};

/** A value of some kind, typed as text. What is not of that kind is passed on as text, for the server to judge. */
export function ValueInput({ kind, value, onChange, ...rest }: ValueInputProps) {
  const [typed, setTyped] = useState<string | null>(null);
  return (
    <Textarea
      size="xs"
      autosize
      maxRows={8}
      spellCheck={false}
      {...rest}
      value={typed ?? write(kind, value)}
      onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && event.preventDefault()}
      onChange={({ target }) => {
        setTyped(target.value);
        onChange(read(kind, target.value));
      }}
      onBlur={() => setTyped(null)}
    />
  );
}

type NameInputProps = Omit<TextInputProps, "value"> & {
  value: string;
  taken: Record<string, unknown>;
  onRename: (name: string) => void;
};

/** Other things refer to a name, so it changes only once it is whole and free. */
export function NameInput({ value, taken, onRename, ...rest }: NameInputProps) {
  const [typed, setTyped] = useState<string | null>(null);
  const name = (typed ?? value).trim();
  const error =
    name !== value &&
    (!name
      ? "It needs a name."
      : name.includes(".")
        ? "A name has no dot."
        : Object.hasOwn(taken, name) && "This name is taken.");
  function finish() {
    if (!error && name !== value) onRename(name);
    setTyped(null);
  }
  return (
    <TextInput
      size="xs"
      spellCheck={false}
      maxLength={128}
      {...rest}
      error={error}
      value={typed ?? value}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={finish}
      onKeyDown={(event) => event.key === "Enter" && !error && finish()}
    />
  );
}
