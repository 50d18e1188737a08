import { Group, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { useLocation } from "wouter";
import { body, http, notify } from "@/api/client";
import { href } from "@/components/address";
import { FormDialog } from "@/components/FormDialog";
import { counted } from "@/format/words";
import { quoteField } from "@/selection/selection";

export function SeedDialog({ onClose }: { onClose: () => void }) {
  const [prefix, setPrefix] = useState("demo-");
  const [typed, setTyped] = useState("1000");
  const [, navigate] = useLocation();
  const count = /^\d+$/.test(typed) ? Number(typed) : 0;
  async function submit() {
    const { created } = await body(http.POST("/imports/demo-devices", { body: { prefix, count } }));
    notify(`Made ${counted(created, "device")}.`);
    navigate(href.devices(`thingName:${quoteField(prefix)}*`));
  }
  return (
    <FormDialog
      title="Make demo devices"
      submit={`Make ${counted(count, "device")}`}
      disabled={!count}
      onSubmit={submit}
      onClose={onClose}
    >
      <Text size="sm">
        They get made-up types, attributes and shadows, and the names {prefix}0, {prefix}1 and so on. Devices
        that exist are left alone.
      </Text>
      <Group grow gap="xs" align="flex-start">
        <TextInput
          label="Names begin with"
          value={prefix}
          onChange={(event) => setPrefix(event.target.value)}
        />
        <TextInput
          label="How many"
          inputMode="numeric"
          error={!count && "Give a whole number."}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </Group>
    </FormDialog>
  );
}
