import { Radio, Stack } from "@mantine/core";
import { humanize } from "@/format/words";

const RIGHTS = {
  viewer: "Sees everything, and changes nothing.",
  operator: "Also manages devices, dashboards, models, alarms and rollouts.",
  admin: "Also manages users, keys, notification routes and retention.",
  ingest: "Only sends readings, for any device.",
  provision: "Only gives new devices their own credentials, a set number of times.",
};

export function RoleField<Role extends keyof typeof RIGHTS>({
  roles,
  value,
  onChange,
}: {
  roles: readonly Role[];
  value: Role;
  onChange: (role: Role) => void;
}) {
  return (
    <Radio.Group label="Role" value={value} onChange={(role) => onChange(role as Role)}>
      <Stack gap={8} mt={6}>
        {roles.map((role) => (
          <Radio key={role} value={role} label={humanize(role)} description={RIGHTS[role]} />
        ))}
      </Stack>
    </Radio.Group>
  );
}
