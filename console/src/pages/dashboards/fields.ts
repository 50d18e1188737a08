import { api } from "@/api/client";
import { fieldLabel } from "@/selection/fields";

/** What devices can be split or narrowed by, as choices. Those in `chosen` are offered even if no device has them. */
export function useFieldChoices(chosen: readonly string[]) {
  const { data = [] } = api.useQuery("get", "/query/fields", {}, { refetchInterval: false });
  const own = data.filter((field) => /^(attributes|shadow\.reported)\../.test(field));
  return [...new Set(["device", "group", "type", ...own, ...chosen])].map((value) => ({
    value,
    label: fieldLabel(value) + (value.startsWith("shadow.") ? " (reported)" : ""),
  }));
}

export const choices = (labels: Record<string, string>) =>
  Object.entries(labels).map(([value, label]) => ({ value, label }));
