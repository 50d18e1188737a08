import { Button, PasswordInput } from "@mantine/core";
import { useState } from "react";
import { http } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";

export function OwnPassword() {
  const [form, setForm] = useState<{ current: string; new: string } | null>(null);
  return (
    <>
      <Button variant="default" onClick={() => setForm({ current: "", new: "" })}>
        Change my password
      </Button>
      {form && (
        <FormDialog
          title="Change my password"
          submit="Change password"
          done="Password changed. Sign in with the new one."
          onSubmit={() => http.PUT("/password", { body: form })}
          onClose={() => setForm(null)}
        >
          <PasswordInput
            label="Current password"
            autoComplete="current-password"
            data-autofocus
            value={form.current}
            onChange={(event) => setForm({ ...form, current: event.target.value })}
          />
          <PasswordInput
            label="New password"
            description="At least 12 characters. You are then signed out everywhere."
            autoComplete="new-password"
            value={form.new}
            onChange={(event) => setForm({ ...form, new: event.target.value })}
          />
        </FormDialog>
      )}
    </>
  );
}
