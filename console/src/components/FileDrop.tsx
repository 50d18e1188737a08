import { Text } from "@mantine/core";
import { FileUp } from "lucide-react";
import { formatBytes } from "@/format/numbers";
import classes from "./FileDrop.module.css";

/** A file input as a large target. The input lies over it, so the browser itself takes clicks, keys and drops. */
export function FileDrop({
  label,
  help,
  file,
  onChange,
}: {
  label: string;
  help: string;
  file?: File;
  onChange: (file: File) => void;
}) {
  return (
    <div className={classes.drop}>
      <input
        type="file"
        aria-label={label}
        title=""
        onChange={({ target }) => {
          if (target.files?.[0]) onChange(target.files[0]);
          target.value = "";
        }}
      />
      <FileUp />
      <Text size="sm" fw={600}>
        {file ? `${file.name} (${formatBytes(file.size)})` : "Drop a file here, or click to choose one"}
      </Text>
      <Text size="xs" c="dimmed" maw={520}>
        {help}
      </Text>
    </div>
  );
}
