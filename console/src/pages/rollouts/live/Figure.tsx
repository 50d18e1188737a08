import { Text } from "@mantine/core";
import type { ReactNode } from "react";

interface FigureProps {
  label: string;
  value: ReactNode;
  hint?: ReactNode;
  color?: string | false;
}

export const Figure = ({ label, value, hint, color }: FigureProps) => (
  <div>
    <Text size="sm" c="dimmed" fw={500}>
      {label}
    </Text>
    <Text fz={22} fw={600} lh={1.35} lts={-0.4} c={color || undefined} className="numeric">
      {value}
    </Text>
    <Text size="xs" c="dimmed">
      {hint}
    </Text>
  </div>
);
