import type { Schemas } from "@/api/client";
import { parseObject } from "@/components/JsonField";
import type { Selection } from "@/selection/selection";

export const NEW_FORM = {
  name: "",
  description: "",
  artifact: null as string | null,
  document: "",
  selection: {} as Selection,
  continuous: false,
  template: null as string | null,
  inWaves: true,
  /** The last takes the rest, whatever its percentage. */
  waves: [1, 10, 100].map((percent) => ({ percent: String(percent), soak: "1h", approval: false })),
  spread: "",
  gated: true,
  watch: [] as string[],
  rollBack: true,
  rate: "",
  mostAtOnce: "",
  timeout: "",
  retries: "",
  abortPercent: "",
  start: "",
  end: "",
  windowOpens: "",
  windowLasts: "4h",
  allowDowngrade: false,
};

export type Form = typeof NEW_FORM;
export interface FormProps {
  form: Form;
  change: (part: Partial<Form>) => void;
}

/** Text that is no number goes to the server as it is, to be refused there: it must not become "no limit". */
export const numberIn = (text: string) =>
  !text.trim() ? null : Number.isFinite(Number(text)) ? Number(text) : (text as never);

const instant = (local: string) => (local ? new Date(local).toISOString() : null);

function pacing(form: Form, timezone: string): Schemas["Plan-Input"] {
  const [retries, abort] = [numberIn(form.retries), numberIn(form.abortPercent)];
  return {
    all_at_once: !form.inWaves,
    waves: form.inWaves
      ? form.waves.map(({ percent, soak, approval }, index) => ({
          soak: soak || 0,
          ...(index < form.waves.length - 1 && { percent: numberIn(percent), approval }),
        }))
      : [],
    spread: (form.inWaves && form.spread.trim()) || null,
    gates:
      form.inWaves && (form.gated || form.artifact)
        ? { watch: form.watch.map((metric) => ({ metric })), roll_back: form.rollBack }
        : null,
    rate: { per_minute: numberIn(form.rate) },
    max_in_progress: numberIn(form.mostAtOnce),
    timeout: form.timeout.trim() || null,
    retries: retries === null ? [] : [{ times: retries }],
    abort: abort === null ? [] : [{ percent: abort }],
    schedule: {
      start: instant(form.start),
      end: instant(form.end),
      windows: form.windowOpens.trim()
        ? [{ opens: form.windowOpens.trim(), duration: form.windowLasts, timezone }]
        : [],
    },
    allow_downgrade: form.allowDowngrade,
  };
}

export function planOf(form: Form, timezone: string): Schemas["Plan-Input"] {
  return {
    ...(!form.template && pacing(form, timezone)),
    ...(form.artifact && { artifact: form.artifact }),
    ...(form.document.trim() && { document: parseObject(form.document) }),
    ...(form.description && { description: form.description }),
    ...(form.continuous && { continuous: true }),
  };
}
