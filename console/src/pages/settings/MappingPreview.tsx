import { Select, Stack, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { api, useAction } from "@/api/client";
import { JsonField } from "@/components/JsonField";
import { Card } from "@/components/layout";
import { ReadingTable } from "@/components/ReadingTable";
import { wholeMessage } from "@/components/RefusedMessages";
import { Problem } from "@/components/states";
import { counted } from "@/format/words";
import { exampleTopic, type Rule } from "./mapping";

export interface Sample {
  topic: string;
  payload: string;
}

const MOST_SHOWN = 100;

interface Props {
  rule: Rule;
  sample: Sample;
  onChange: (sample: Sample) => void;
}

function RefusedSamples({ onChange }: Pick<Props, "onChange">) {
  const refused = api.useQuery("get", "/refused", {}, { refetchInterval: false }).data?.items ?? [];
  const newest = new Map(refused.toReversed().map((message) => [message.topic, message.id]));
  // The list holds only the start of each payload.
  const take = useAction(async (message_id: number) => {
    const { topic, bytes } = await wholeMessage(message_id);
    onChange({ topic, payload: new TextDecoder().decode(bytes) });
  });
  if (!newest.size) return null;
  return (
    <Select
      size="xs"
      aria-label="Use a refused message"
      placeholder="Use a refused message"
      data={[...newest].map(([label, id]) => ({ label, value: String(id) }))}
      onChange={(id) => take.mutate(Number(id))}
    />
  );
}

export function MappingPreview({ rule, sample, onChange }: Props) {
  const example = exampleTopic(rule.topic);
  const [settled] = useDebouncedValue(
    JSON.stringify({ ...sample, topic: sample.topic || example, rule }),
    250,
  );
  const request: Sample & { rule: Rule } = JSON.parse(settled);
  const isReady = !!(request.rule.topic && request.payload);
  const { data, error } = api.useQuery(
    "post",
    "/mapping-preview",
    { body: request },
    { enabled: isReady, refetchInterval: false, placeholderData: keepPreviousData },
  );
  const problem = isReady && (error ?? (data?.cause ? { message: data.cause } : null));
  const readings = isReady && !problem ? data?.readings : undefined;
  return (
    <div style={{ position: "sticky", top: 20 }}>
      <Card flush title="Preview" actions={<RefusedSamples onChange={onChange} />}>
        <Stack gap="sm" px="md" pb="md">
          <TextInput
            label="Sample topic"
            placeholder={example}
            spellCheck={false}
            value={sample.topic}
            onChange={(event) => onChange({ ...sample, topic: event.target.value })}
          />
          <JsonField
            label="Sample payload"
            placeholder='{"temperature": 21.5}'
            error={false}
            minRows={4}
            value={sample.payload}
            onChange={(payload) => onChange({ ...sample, payload })}
          />
          {problem ? (
            <Problem error={problem} />
          ) : (
            <Text size="sm" c={readings?.length ? "green" : "dimmed"} role="status">
              {readings
                ? `It gives ${counted(readings.length, "reading")}.`
                : "Give a pattern, and paste a message as a device sends it. Nothing is stored."}
            </Text>
          )}
        </Stack>
        {readings && readings.length > 0 && (
          <ReadingTable
            // As JSON, so that the text "21.5" can be told from the number.
            readings={readings
              .slice(0, MOST_SHOWN)
              .map((row) => ({ ...row, value: JSON.stringify(row.value) }))}
          />
        )}
      </Card>
    </div>
  );
}
