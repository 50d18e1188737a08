import type { Schemas } from "@/api/client";
import { parseObject, pretty } from "@/components/JsonField";
import type { Selection } from "@/selection/selection";
import { limitsOf } from "../LimitFields";
import type { Plan } from "../plan";

export interface Form {
  name: string;
  /** The plan's document, as typed. */
  document: string;
  selection: Selection;
  /** It keeps its waves and gates while `all_at_once` hides them. */
  plan: Plan;
}

const LAST_WAVE = { soak: "1h" };
const USUAL_WAVES = [{ percent: 1, soak: "1h" }, { percent: 10, soak: "1h" }, LAST_WAVE];

export const NEW_FORM: Form = {
  name: "",
  document: "",
  selection: {},
  plan: { waves: USUAL_WAVES, gates: {} },
};

/** The form with a stored plan in it. What that plan leaves open of what to send stays as it is. */
export function withPlan(form: Form, plan: Plan): Form {
  const artifact = plan.artifact ?? form.plan.artifact;
  const usual = plan.all_at_once && plan.gates ? [LAST_WAVE] : USUAL_WAVES;
  return {
    ...form,
    document: plan.document ? pretty(plan.document) : form.document,
    plan: {
      ...plan,
      artifact,
      description: plan.description || form.plan.description,
      waves: plan.waves?.length ? plan.waves : usual,
      all_at_once: !plan.waves?.length && !plan.gates && (plan.all_at_once || (!!plan.document && !artifact)),
    },
  };
}

export const planOf = ({ plan, document }: Form): Plan => ({
  ...plan,
  ...limitsOf(plan),
  ...(plan.all_at_once && { waves: [], gates: null, spread: null }),
  document: document.trim() ? parseObject(document) : null,
});

export const suggestedName = ({ part, version, filename }: Schemas["Artifact"]) =>
  (version ? `${part}-${version}` : filename).replace(/[^\w-]+/g, "-").slice(0, 64);
