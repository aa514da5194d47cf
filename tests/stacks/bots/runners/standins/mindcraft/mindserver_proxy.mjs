export const serverProxy = {}
