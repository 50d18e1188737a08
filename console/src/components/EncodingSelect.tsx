import { Select, type SelectProps } from "@mantine/core";
import { ApiError } from "@/api/client";

const ENCODINGS = Object.entries({
  "windows-1252": "Western European (Windows-1252)",
  "windows-1250": "Central European (Windows-1250)",
  "windows-1251": "Cyrillic (Windows-1251)",
  cp932: "Japanese (Shift JIS)",
  gb18030: "Chinese (GB 18030)",
  cp949: "Korean (EUC-KR)",
}).map(([value, label]) => ({ value, label }));

/** Whether the server has refused a file for want of this option. */
export const needs = (error: unknown, option: string) =>
  error instanceof ApiError && error.details?.needs === option;

export const EncodingSelect = (props: SelectProps) => (
  <Select label="Encoding" placeholder="Choose how it was saved" data={ENCODINGS} {...props} />
);
