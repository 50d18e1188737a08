import { Badge, Box, Center, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { Loading } from "@/components/states";
import { sentence } from "@/format/words";
import type { SeriesState } from "./useSeries";

interface SeriesFrameProps {
  state: SeriesState;
  height: number | string;
  empty?: boolean;
  children: ReactNode;
}

/** Shows what was made of a series query, or why there is nothing to show, at a fixed height. */
export function SeriesFrame({
  state: { answer, error, loading, stale },
  height,
  empty = !answer?.series.length,
  children,
}: SeriesFrameProps) {
  if (!answer && loading) return <Loading height={height} />;
  if (error || empty) {
    return (
      <Center h={height} px="sm">
        <Text size="sm" ta="center" c={error ? "red" : "dimmed"} role={error ? "alert" : undefined}>
          {error ? sentence(error.message) : "No readings in this range. Try a longer one."}
        </Text>
      </Center>
    );
  }
  return (
    <Box pos="relative" h={height} aria-busy={loading}>
      <Box h="100%" className={stale ? "stale" : undefined}>
        {children}
      </Box>
      {stale && (
        <Badge color="orange" variant="filled" pos="absolute" top={0} right={0}>
          Stale
        </Badge>
      )}
    </Box>
  );
}
