import { fileURLToPath } from "node:url";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

/** Several pages use YAML, and none at its first load, so it stays out of the shared script. */
const YAML = /node_modules\/yaml\/|\/yaml\.ts$/;

export default defineConfig({
  plugins: [react()],
  resolve: { alias: { "@": fileURLToPath(new URL("src", import.meta.url)) } },
  build: {
    outDir: "../src/fleetward/api/static",
    emptyOutDir: true,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 700,
    license: { fileName: "licenses.md" },
    // Dozens of tiny shared files would compress badly, and load one after another.
    rolldownOptions: {
      output: {
        codeSplitting: {
          groups: [{ name: "shared", minShareCount: 2, test: (id) => !YAML.test(id) }],
        },
      },
    },
  },
  server: {
    host: "127.0.0.1",
    proxy: { "/api": { target: process.env.FLEETWARD_URL ?? "http://127.0.0.1:8080", ws: true } },
  },
});
