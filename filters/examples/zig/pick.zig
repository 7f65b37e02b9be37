//! Drops small objects, and sends only the bucket, key and size of the others.

const std = @import("std");

const host = struct {
    extern "bucketsieve_v1" fn event(ptr: ?[*]u8, cap: usize) usize;
    extern "bucketsieve_v1" fn params(ptr: ?[*]u8, cap: usize) usize;
    extern "bucketsieve_v1" fn drop() void;
    extern "bucketsieve_v1" fn emit(ptr: [*]const u8, len: usize) void;
    extern "bucketsieve_v1" fn fail(ptr: [*]const u8, len: usize) void;
};

const Params = struct { min_size: u64 = 0 };

const Envelope = struct {
    Records: [1]struct {
        s3: struct {
            bucket: struct { name: []const u8 },
            object: struct { key: []const u8, size: u64 = 0 },
        },
    },
};

var params: Params = .{};

/// Ordinary events fit in this much stack, so memory does not grow. Nothing is freed, since the host
/// restores memory after each event.
const scratch_bytes = 16 * 1024;

export fn configure() void {
    var scratch = std.heap.stackFallback(scratch_bytes, std.heap.wasm_allocator);
    readParams(scratch.get()) catch fail("params: only min_size is known, and it must be a whole number");
}

export fn filter() void {
    var scratch = std.heap.stackFallback(scratch_bytes, std.heap.wasm_allocator);
    pick(scratch.get()) catch |err| fail(@errorName(err));
}

fn readParams(allocator: std.mem.Allocator) !void {
    params = try std.json.parseFromSliceLeaky(Params, allocator, try fetch(allocator, host.params), .{});
}

fn pick(allocator: std.mem.Allocator) !void {
    const envelope = try std.json.parseFromSliceLeaky(Envelope, allocator, try fetch(allocator, host.event), .{
        .ignore_unknown_fields = true,
        .duplicate_field_behavior = .use_last,
    });
    const s3 = envelope.Records[0].s3;
    if (s3.object.size < params.min_size) return host.drop();

    const key = try allocator.dupe(u8, s3.object.key);
    std.mem.replaceScalar(u8, key, '+', ' ');
    const picked = .{ .bucket = s3.bucket.name, .key = std.Uri.percentDecodeInPlace(key), .size = s3.object.size };
    const payload = try std.json.Stringify.valueAlloc(allocator, picked, .{});
    host.emit(payload.ptr, payload.len);
}

/// Asks for the length first, and then for the bytes.
fn fetch(allocator: std.mem.Allocator, source: anytype) ![]u8 {
    const bytes = try allocator.alloc(u8, source(null, 0));
    return bytes[0..source(bytes.ptr, bytes.len)];
}

fn fail(message: []const u8) void {
    host.fail(message.ptr, message.len);
}
