import { Button, Checkbox, Grid, SegmentedControl, Select, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { useLocation, useSearch } from "wouter";
import { api } from "@/api/client";
import { href, useParameters } from "@/components/address";
import { Card, PageHeader } from "@/components/layout";
import { Loaded } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { SelectionPicker } from "@/selection/SelectionPicker";
import { faultAt, Typed } from "../fields";
import { LimitFields } from "../LimitFields";
import type { Plan } from "../plan";
import { at, type Rollout } from "../rollout";
import { type Form, NEW_FORM, suggestedName, withPlan } from "./form";
import { GateFields } from "./GateFields";
import { Payload } from "./Payload";
import { Review, useOutlook } from "./Review";
import { WaveFields } from "./WaveFields";

const hasLimits = ({ rate, max_in_progress, retries, abort, schedule }: Plan) =>
  !!(rate?.per_minute || rate?.growth || max_in_progress || retries?.length || abort?.length) ||
  !!(schedule?.start || schedule?.end || schedule?.windows?.length);

function Editor({ initial }: { initial: Form }) {
  // Each way in has a draft of its own, so that following a link does not replace unsaved work.
  const [draft, setForm, discard] = useDraft<Form>(`rollout?${useSearch()}`);
  const [, navigate] = useLocation();
  const form = draft ?? initial;
  const { plan } = form;
  const outlook = useOutlook(form);
  const templates = api.useQuery("get", "/rollout-templates").data ?? [];
  const [limitsOpened, setLimitsOpened] = useState(false);
  const showsLimits = limitsOpened || hasLimits(plan);
  const change = (part: Plan) => setForm({ ...form, plan: { ...plan, ...part } });
  const props = { plan, change, refusal: outlook.refusal?.message };

  function applyTemplate(name: string | null) {
    const template = templates.find((each) => each.name === name);
    if (template) setForm(withPlan(form, template.plan));
  }
  function started() {
    discard();
    navigate(href.rollout(form.name));
  }
  return (
    <>
      <PageHeader title="New rollout" parent={{ label: "Rollouts", href: "/rollouts" }}>
        {templates.length > 0 && (
          <Select
            w={190}
            aria-label="Template"
            placeholder="Fill in from a template"
            data={templates.map((template) => template.name)}
            onChange={applyTemplate}
          />
        )}
        {draft && (
          <Button variant="default" onClick={discard}>
            Clear the form
          </Button>
        )}
      </PageHeader>
      <Grid gutter="sm">
        <Grid.Col span={{ base: 12, md: 7.5 }}>
          <Stack gap="sm">
            <Card title="1. What to send">
              <Payload form={form} onChange={setForm} nameFault={outlook.nameFault} />
            </Card>
            <Card title="2. Which devices">
              <SelectionPicker
                expanded
                value={form.selection}
                onChange={(selection) => setForm({ ...form, selection })}
              />
              <Checkbox
                mt="sm"
                label="Also reach devices that match later"
                checked={!!plan.continuous}
                onChange={(event) => change({ continuous: event.target.checked })}
              />
            </Card>
            <Card
              title="3. In what order"
              actions={
                <SegmentedControl
                  size="xs"
                  aria-label="Pace"
                  data={["In waves", "All at once"]}
                  value={plan.all_at_once ? "All at once" : "In waves"}
                  onChange={(pace) => change({ all_at_once: pace === "All at once" })}
                />
              }
            >
              {plan.all_at_once ? (
                <Text size="sm">
                  Every device gets it when it next checks in. No gate can stop a bad release.
                </Text>
              ) : (
                <Stack gap="sm">
                  <WaveFields {...props} />
                  <Typed
                    label="Spread each wave over an attribute"
                    placeholder="Such as site"
                    maw={340}
                    error={faultAt("spread", props.refusal)}
                    value={plan.spread}
                    onChange={(spread) => change({ spread })}
                  />
                </Stack>
              )}
            </Card>
            {!plan.all_at_once && (
              <Card title="4. When to halt">
                <GateFields {...props} />
              </Card>
            )}
            <Card
              title="Limits and schedule"
              actions={
                !showsLimits && (
                  <Button size="xs" variant="default" onClick={() => setLimitsOpened(true)}>
                    Set limits
                  </Button>
                )
              }
            >
              {showsLimits ? (
                <div onFocusCapture={() => setLimitsOpened(true)}>
                  <LimitFields
                    {...props}
                    usualTimeout={plan.artifact && !plan.all_at_once ? "1d" : undefined}
                  />
                </div>
              ) : (
                <Text size="sm" c="dimmed">
                  It starts at once, and goes as fast as devices take it.
                </Text>
              )}
            </Card>
          </Stack>
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 4.5 }}>
          <div style={{ position: "sticky", top: 20 }}>
            <Review form={form} outlook={outlook} onChange={setForm} onStarted={started} />
          </div>
        </Grid.Col>
      </Grid>
    </>
  );
}

const formLike = ({ plan, selection }: Rollout) =>
  withPlan(
    { ...NEW_FORM, selection: selection ?? {} },
    { ...plan, schedule: { ...plan.schedule, start: null, end: null } },
  );

/** The address may say what to begin from: `artifact`, `template`, `like` another rollout, or a `query`. */
export default function NewRollout() {
  const [{ artifact = "", template = "", like = "", query }] = useParameters();
  const once = (given: string) => ({ enabled: !!given, refetchInterval: false as const });
  const path = { reference: artifact };
  const file = api.useQuery("get", "/artifacts/{reference}", { params: { path } }, once(artifact));
  const kept = api.useQuery("get", "/rollout-templates/{name}", at(template), once(template));
  const earlier = api.useQuery("get", "/rollouts/{name}", at(like), once(like));
  const blank = { ...NEW_FORM, selection: { query } };
  if (like) return <Loaded query={earlier}>{(rollout) => <Editor initial={formLike(rollout)} />}</Loaded>;
  if (template)
    return <Loaded query={kept}>{({ plan }) => <Editor initial={withPlan(blank, plan)} />}</Loaded>;
  if (!artifact) return <Editor initial={blank} />;
  return (
    <Loaded query={file}>
      {(found) => (
        <Editor
          initial={{ ...blank, name: suggestedName(found), plan: { ...blank.plan, artifact: found.sha256 } }}
        />
      )}
    </Loaded>
  );
}
