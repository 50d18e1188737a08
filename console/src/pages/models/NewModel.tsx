import { Button, Group, Radio, Select, SimpleGrid, Stack, Text, TextInput, ThemeIcon } from "@mantine/core";
import { Copy } from "lucide-react";
import { Link } from "wouter";
import { api, useAction } from "@/api/client";
import { MetricInput } from "@/charts/metrics";
import { useParameters } from "@/components/address";
import { Card, PageHeader } from "@/components/layout";
import { Problem } from "@/components/states";
import { createModel } from "./create";
import { own } from "./document";
import classes from "./Models.module.css";
import { STARTERS } from "./starters";

const FROM_TEMPLATE = {
  title: "From a template",
  description: "Follows another model’s blocks, with its own values and devices.",
  icon: Copy,
};

export function NewModel() {
  const [{ name = "", start = "blank", metric = "", template }, setParameters] = useParameters();
  const models = api.useQuery(
    "get",
    "/models",
    { params: { query: { limit: 1000 } } },
    { refetchInterval: false },
  );
  const templates = models.data?.items.filter((model) => !model.template).map((model) => model.name) ?? [];
  const starter = own(STARTERS, start);
  const create = useAction(
    () =>
      createModel(
        name,
        starter
          ? {
              document: {
                name,
                ...(starter.blocks && { description: starter.description, blocks: starter.blocks(metric) }),
              },
            }
          : { template },
      ),
    { inline: true },
  );
  const choices = Object.entries({ ...STARTERS, ...(templates.length > 0 && { template: FROM_TEMPLATE }) });
  return (
    <Stack gap={0} maw={760}>
      <PageHeader title="New model" parent={{ label: "Models", href: "/models" }} />
      <Card>
        <Stack
          component="form"
          onSubmit={(event) => {
            event.preventDefault();
            create.mutate();
          }}
        >
          <TextInput
            label="Name"
            required
            autoFocus
            maw={360}
            maxLength={128}
            value={name}
            onChange={(event) => setParameters({ name: event.target.value })}
          />
          <Radio.Group
            label="Start with"
            value={start}
            onChange={(chosen) => setParameters({ start: chosen })}
          >
            <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="xs" mt={4}>
              {choices.map(([value, { title, description, icon: Icon }]) => (
                <Radio.Card key={value} value={value} className={classes.choice}>
                  <ThemeIcon variant="light" color={value === start ? "blue" : "gray"} size={32}>
                    <Icon />
                  </ThemeIcon>
                  <div>
                    <Text size="sm" fw={600}>
                      {title}
                    </Text>
                    <Text size="xs" c="dimmed">
                      {description}
                    </Text>
                  </div>
                </Radio.Card>
              ))}
            </SimpleGrid>
          </Radio.Group>
          {starter?.blocks && (
            <MetricInput
              label="Metric"
              required
              maw={360}
              value={metric}
              onChange={(chosen) => setParameters({ metric: chosen })}
            />
          )}
          {!starter && (
            <Select
              label="Template"
              required
              searchable
              maw={360}
              data={templates}
              value={template ?? null}
              onChange={(chosen) => setParameters({ template: chosen })}
            />
          )}
          <Problem error={create.error} />
          <Group gap="xs">
            <Button type="submit" loading={create.isPending}>
              Create draft
            </Button>
            <Button variant="default" component={Link} href="/models">
              Cancel
            </Button>
          </Group>
        </Stack>
      </Card>
    </Stack>
  );
}
