//! An ordinary program as a filter: it reads the envelope from standard input, and prints its result.

const std = @import("std");

const Params = struct { min_size: u64 = 0 };
const S3 = struct { bucket: struct { name: []const u8 }, object: struct { key: []u8, size: u64 = 0 } };
const Envelope = struct { Records: []struct { s3: S3 } };

pub fn main() !void {
    // The host resets the memory after the event, so nothing needs to be freed.
    var arena = std.heap.ArenaAllocator.init(std.heap.page_allocator);
    const allocator = arena.allocator();
    const options: std.json.ParseOptions = .{ .ignore_unknown_fields = true };

    const given = try std.process.getEnvVarOwned(allocator, "BUCKETSIEVE_PARAMS");
    const params = std.json.parseFromSliceLeaky(Params, allocator, given, options) catch |err| {
        std.process.fatal("params: {t}", .{err});
    };
    var stdin = std.fs.File.stdin().reader(&.{});
    const input = try stdin.interface.allocRemaining(allocator, .unlimited);
    const s3 = (try std.json.parseFromSliceLeaky(Envelope, allocator, input, options)).Records[0].s3;
    if (s3.object.size < params.min_size) {
        std.debug.print("too small\n", .{});
        return;
    }

    std.mem.replaceScalar(u8, s3.object.key, '+', ' ');
    const key = std.Uri.percentDecodeInPlace(s3.object.key);
    var buffer: [1024]u8 = undefined;
    var stdout = std.fs.File.stdout().writer(&buffer);
    try std.json.Stringify.value(.{ .bucket = s3.bucket.name, .key = key, .size = s3.object.size }, .{}, &stdout.interface);
    try stdout.interface.flush();
}
