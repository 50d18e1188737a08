import { Group } from "@mantine/core";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";
import { IconButton } from "./IconButton";

/** Pages through a list whose every page names the next: ask for `cursor`, and render `pager(page.next)`. */
export function usePages<Cursor = number>() {
  const [trail, setTrail] = useState<Cursor[]>([]);
  const pager = (next: Cursor | null) =>
    (next !== null || trail.length > 0) && (
      <Group justify="flex-end" gap="xs" p="xs">
        <IconButton
          icon={ChevronLeft}
          label="Previous page"
          variant="default"
          disabled={!trail.length}
          onClick={() => setTrail(trail.slice(0, -1))}
        />
        <IconButton
          icon={ChevronRight}
          label="Next page"
          variant="default"
          disabled={next === null}
          onClick={() => next !== null && setTrail([...trail, next])}
        />
      </Group>
    );
  return { cursor: trail.at(-1), pager, rewind: () => setTrail([]) };
}
